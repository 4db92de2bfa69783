# The paper's architecture, with its encoder and decoder at full size, within what one CPU core trains in half an hour.
base: ../../../../conf/train_avsr.yaml
frontend_conf:
  audio: {name: facebook/wav2vec2-base-960h, frozen_layers: 10}  # it has HuBERT base's shape
  video: {image_size: 48}
encoder_conf: {dropout_rate: 0.1, clock_shift: 5.0}
model_conf: {audio_dropout: 0.2, video_dropout: 0.2}
optim_conf: {lr: 5.0e-4, betas: [0.9, 0.98]}
scheduler_conf: {warmup_steps: 200}
batch_size: 8
max_epoch: 14
num_workers: 0
max_cache_size: 1GB
best_model_criterion: [[valid, loss, min]]
keep_nbest_models: 3
