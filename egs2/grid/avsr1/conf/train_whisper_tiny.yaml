# The strongest audio-only system that we can train on a CPU: Whisper-tiny, tuned for longer and in louder noise.
base: ../../../../conf/tuning/train_small_whisper.yaml
augment_conf: {noise_probability: 0.8, snr: [-10, 10]}
optim_conf: {lr: 1.5e-4}
scheduler: linear_decay
scheduler_conf: {warmup_steps: 40}
max_epoch: 8
