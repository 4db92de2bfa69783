"""Times and confidences of recognised words."""
