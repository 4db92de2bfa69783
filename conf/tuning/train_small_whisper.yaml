# The Whisper baseline for a CPU: Whisper-tiny, padded to just over the longest utterance, in the small model's noise.
base: train_whisper_small.yaml
frontend_conf:
  audio: {name: openai/whisper-tiny, window: training}
augment_conf: {noise_probability: 0.25, snr: [-5, 20]}
optim_conf: {lr: 1.0e-4}
scheduler_conf: {warmup_steps: 30}
max_epoch: 3
num_workers: 0
keep_nbest_models: 2
