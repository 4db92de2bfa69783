# The same fusion and decoder on log-mel and a small lip reader: no download, and it trains on a laptop.
base: ../train_avsr.yaml

frontend_conf:
  audio: {type: log_mel, n_mels: 64, size: 96, blocks: 4, dropout_rate: 0.1}
  video: {type: conv, image_size: 48, channels: [16, 32, 64], size: 96, blocks: 4, dropout_rate: 0.1}
encoder_conf: {output_size: 96, linear_units: 192, num_blocks: 2, dropout_rate: 0.0, clock_shift: 5.0}
decoder_conf: {linear_units: 192, num_blocks: 2, positional_dropout_rate: 0.0}

# Without these a fused model learns to ignore one stream.
model_conf:
  audio_dropout: 0.3
  video_dropout: 0.3
  stream_ctc_weight: 0.2
augment_conf:
  noise_probability: 0.25
  snr: [-5, 20]
  shift: 0.04
  lost_frames: 0.05
specaug: specaug
specaug_conf:
  apply_time_warp: false
  freq_mask_width_range: [0, 6]
  num_freq_mask: 2
  time_mask_width_range: [0, 8]
  num_time_mask: 2

optim_conf: {lr: 3.0e-3, weight_decay: 0.05, betas: [0.9, 0.98]}
scheduler_conf: {warmup_steps: 300}
batch_size: 8
max_epoch: 16
num_workers: 0
max_cache_size: 2GB
best_model_criterion: [[valid, loss, min]]
keep_nbest_models: 5
