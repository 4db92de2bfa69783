# Whisper-tiny with the lip adapter, at a size for a CPU.
base: ../../../../conf/tuning/train_lips_whisper.yaml
frontend_conf:
  audio: {name: openai/whisper-tiny, window: training}
base_conf: {config: train_small_whisper.yaml}
optim_conf: {lr: 3.0e-3}
scheduler_conf: {warmup_steps: 70}
max_epoch: 14
num_workers: 0
max_cache_size: 2GB
