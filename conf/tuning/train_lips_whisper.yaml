# Whisper with the lip adapter. One run tunes the base, gets a lip reader and trains the adapter; see docs/lips.md.
model: lips_whisper
frontend_conf:
  audio: {name: openai/whisper-small}

tune_base: whole  # or lora, or none
base_conf:
  config: train_whisper_small.yaml
  augment_conf: {noise_probability: 0.5, snr: [-5, 15]}
base_lora_conf:  # further changes to base_conf under `tune_base: lora`
  lora_conf: {rank: 32, alpha: 64}
  optim_conf: {lr: 5.0e-4}

lip_reader: null  # an experiment or a pack; with null, and no frontend_conf.video, this run trains one
lip_reader_conf:
  config: train_small_video_only.yaml
  optim: muon
  optim_conf: {lr: 6.0e-3, weight_decay: 0.05}
  scheduler: linear_decay
  scheduler_conf: {warmup_steps: 30}
  batch_size: 16
  max_epoch: 40

# The adapter learns only from noisy sound. The gate is shown each utterance without the noise too.
augment_conf:
  noise_probability: 1.0
  snr: [-17, 8]
  overlap_probability: 0.3
  overlap_snr: [-5, 5]
  voice_change_probability: 0.5
  shift: 0.04
  lost_frames: 0.02

optim: muon
optim_conf: {lr: 1.0e-3, weight_decay: 0.05}
scheduler: linear_decay
scheduler_conf: {warmup_steps: 500}
grad_clip: 5.0
batch_type: sorted
batch_size: 8
max_epoch: 10
use_amp: true
num_workers: 4
seed: 0
best_model_criterion: [[valid, loss_adapter, min]]
keep_nbest_models: 1
