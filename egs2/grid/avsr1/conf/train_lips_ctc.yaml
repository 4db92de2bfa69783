# wav2vec2-base with the lip adapter, cut to about 15 minutes of one core: 400 utterances for the base, 1,200 for the adapter.
# That is too few for a new gate, so the README takes the gate and the lip reader from train_lips_whisper.yaml's model.
base: ../../../../conf/tuning/train_lips_ctc.yaml
frontend_conf:
  audio: {name: facebook/wav2vec2-base-960h, frozen_layers: 6}
tune_base: whole
base_conf:
  optim_conf: {lr: 2.0e-4}
  scheduler_conf: {warmup_steps: 15}
  batch_size: 4
  num_iters_per_epoch: 100
  max_epoch: 1
  num_workers: 0

optim_conf: {lr: 1.5e-3}
scheduler_conf: {warmup_steps: 16}
batch_size: 4
num_iters_per_epoch: 300
max_epoch: 1
num_workers: 0
