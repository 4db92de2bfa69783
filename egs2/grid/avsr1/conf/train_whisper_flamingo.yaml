# The baseline for train_lips_whisper.yaml: the same base and lip reader.
base: train_lips_whisper.yaml
model: whisper_flamingo
augment_conf: {noise_probability: 0.8, voice_change_probability: 0.5}
optim_conf: {lr: 1.0e-3}
scheduler: exponentiallr
scheduler_conf: {gamma: 0.8}
grad_clip: 2.0
max_epoch: 10
keep_nbest_models: 2
best_model_criterion: [[valid, loss, min]]
