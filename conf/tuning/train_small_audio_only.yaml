# Sound alone. At the fused model's learning rate, CTC settles on poor alignments and takes several times as long.
base: train_small.yaml
frontend_conf:
  video: null
optim_conf: {lr: 1.0e-3}
scheduler_conf: {warmup_steps: 100}
