# One wav2vec2 encoder under a CTC head. Its name can also be a model trained here, a pack, or a published model:
# alibiserikbay/kazakh-russian-mixed-stt/asr/kk.
frontend: audio_visual
frontend_conf:
  audio: {type: wav2vec2, name: facebook/wav2vec2-xls-r-300m, frozen_layers: 0, mask_time_prob: 0.5, mask_feature_prob: 0.1}
encoder: concatenate
model_conf: {ctc_weight: 1.0}
augment_conf: {telephone_probability: 0.0}  # raise it for telephone calls

optim: adamw
optim_conf: {lr: 1.0e-4, fused: true}
scheduler: warmuplr
scheduler_conf: {warmup_steps: 1000}
grad_clip: 5.0
batch_type: sorted
batch_size: 8
max_epoch: 30
use_amp: true
num_workers: 4
seed: 0
best_model_criterion: [[valid, cer_ctc, min]]
keep_nbest_models: 3
