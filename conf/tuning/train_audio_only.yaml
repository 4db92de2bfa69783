# Sound alone.
base: ../train_avsr.yaml
frontend_conf:
  video: null
