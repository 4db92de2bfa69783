# ViT's upper four layers are trained, so its features cannot be cached.
base: ../train_avsr.yaml
frontend_conf:
  video: {frozen_layers: 8}
