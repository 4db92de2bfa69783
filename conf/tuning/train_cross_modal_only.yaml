# No attention to earlier levels, and only the last level is used.
base: ../train_avsr.yaml
encoder_conf:
  history: false
