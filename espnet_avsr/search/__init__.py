"""From model input to hypotheses."""
