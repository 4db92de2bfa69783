# The Whisper-small baseline: sound alone, with every weight fine-tuned.
frontend: whisper
frontend_conf:
  audio: {name: openai/whisper-small, window: 30}

optim: adamw
optim_conf: {lr: 1.0e-5, fused: true}
scheduler: warmuplr
scheduler_conf: {warmup_steps: 500}
grad_clip: 1.0
batch_type: sorted
batch_size: 8
max_epoch: 10
use_amp: true
num_workers: 4
seed: 0
best_model_criterion: [[valid, loss, min]]
keep_nbest_models: 3
