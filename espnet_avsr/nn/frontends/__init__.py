"""From sound and lip crops to features."""
