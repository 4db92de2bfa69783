# The paper's model and training (its Table 3). What the paper leaves open is marked "ours"; see docs/model.md.
frontend: audio_visual
frontend_conf:
  audio:
    type: wav2vec2
    name: facebook/hubert-base-ls960
    frozen_layers: 6  # ours
  video:
    type: vit
    name: google/vit-base-patch16-224
    frozen_layers: null  # ours: all
    image_size: 224
    pooling: class  # ours

encoder: bimodal_hformer
encoder_conf:
  output_size: 256
  attention_heads: 4
  linear_units: 1024  # ours
  num_blocks: 3
  dropout_rate: 0.3

decoder: transformer
decoder_conf:
  attention_heads: 4
  linear_units: 1024  # ours
  num_blocks: 3
  dropout_rate: 0.1  # ours
  use_sdpa: true

model_conf:
  ctc_weight: 0.3

optim: adamw
optim_conf:
  lr: 1.0e-4
  fused: true  # the same update, in one pass over the weights
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 10000  # ours
grad_clip: 5.0  # ours
batch_type: sorted
batch_size: 4
max_epoch: 100
use_amp: true
num_workers: 4
seed: 0
best_model_criterion: [[valid, acc, max]]
keep_nbest_models: 10
