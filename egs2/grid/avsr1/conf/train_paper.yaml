# The paper's model at a size for a CPU. Its encoder and decoder are at full size.
base: ../../../../conf/train_avsr.yaml
frontend_conf:
  audio: {name: facebook/wav2vec2-base-960h, frozen_layers: 10}  # HuBERT base has the same shape
  video: {image_size: 48}
encoder_conf: {dropout_rate: 0.1, clock_shift: 5.0, standardize_input: true}
model_conf: {audio_dropout: 0.2, video_dropout: 0.2, stream_ctc_weight: 0.2}
optim_conf: {lr: 5.0e-4, betas: [0.9, 0.98]}
scheduler: linear_decay
scheduler_conf: {warmup_steps: 150}
batch_size: 8
max_epoch: 24
num_workers: 0
max_cache_size: 2GB
keep_nbest_models: 2
