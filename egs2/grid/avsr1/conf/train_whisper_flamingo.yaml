# The baseline for train_lips_whisper.yaml: the same base, lip reader and number of epochs.
base: train_lips_whisper.yaml
model: whisper_flamingo
augment_conf: {noise_probability: 0.8}
optim_conf: {lr: 1.0e-3}
best_model_criterion: [[valid, loss, min]]
