# The streams are joined frame by frame, before plain Transformer layers.
base: train_small.yaml
encoder_conf:
  early_fusion: true
  history: false
