# Whisper-tiny with the lip adapter, at a size for a CPU.
base: ../../../../conf/tuning/train_lips_whisper.yaml
frontend_conf:
  audio: {name: openai/whisper-tiny, window: training}
base_conf: {config: train_small_whisper.yaml}
optim_conf: {lr: 3.0e-3}
scheduler_conf: {warmup_steps: 70}
augment_conf: {voice_change_probability: 0.7}
max_epoch: 24
num_workers: 0
max_cache_size: 2GB
