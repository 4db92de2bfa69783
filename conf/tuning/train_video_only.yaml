# Lips alone.
base: ../train_avsr.yaml
frontend_conf:
  audio: null
