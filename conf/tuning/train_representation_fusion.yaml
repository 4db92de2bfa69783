# The streams are joined frame by frame, before plain Transformer layers.
base: ../train_avsr.yaml
encoder_conf:
  early_fusion: true
  history: false
