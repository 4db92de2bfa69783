# Sound alone.
base: train_small.yaml
frontend_conf:
  video: null
