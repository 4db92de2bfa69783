# The lip adapter's baseline: Whisper-Flamingo's gated cross-attention, on the same base and lip reader.
base: train_lips_whisper.yaml
model: whisper_flamingo
augment_conf: {noise_probability: 0.8}  # it has no gate that shuts, so it must learn clean sound too
optim_conf: {lr: 3.0e-4}
best_model_criterion: [[valid, loss, min]]
