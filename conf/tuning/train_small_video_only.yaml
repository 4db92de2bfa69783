# Lips alone.
base: train_small.yaml
frontend_conf:
  audio: null
