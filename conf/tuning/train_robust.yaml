# What we recommend on a GPU: a multilingual audio encoder, a convolutional lip reader, noise, and aids that keep both
# streams in use. Set augment_conf.noise_folder too, if you have recordings of noise.
base: ../train_avsr.yaml
frontend_conf:
  audio: {name: facebook/wav2vec2-xls-r-300m, frozen_layers: 8}
  video: {type: resnet, image_size: 88}
encoder_conf: {num_blocks: 4, dropout_rate: 0.1, clock_shift: 5.0}
model_conf: {audio_dropout: 0.3, video_dropout: 0.2, stream_ctc_weight: 0.2, interctc_weight: 0.3, lsm_weight: 0.1}
augment_conf: {noise_probability: 0.5, snr: [-15, 15], shift: 0.04, flip: true, lost_frames: 0.05}
specaug: specaug
specaug_conf:
  apply_time_warp: false
  freq_mask_width_range: [0, 64]
  num_freq_mask: 2
  time_mask_width_range: [0, 10]
  num_time_mask: 2
scheduler_conf: {warmup_steps: 4000}
batch_seconds: 100
activation_checkpointing: true
max_epoch: 50
