# No attention to earlier levels, and only the last level is used.
base: train_small.yaml
encoder_conf:
  history: false
