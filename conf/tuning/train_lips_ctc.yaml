# A wav2vec2-CTC model with the lip adapter. The base can have one network or two, and keeps its tokens and its word
# language model. It can also be a model trained here, or a CTC model of transformers; see docs/lips.md.
base: train_lips_whisper.yaml
model: lips_ctc
frontend_conf:
  audio: {type: wav2vec2, name: alibiserikbay/kazakh-russian-mixed-stt/asr/kk, frozen_layers: 0}

tune_base: none  # or whole, or lora
base_conf:
  config: train_ctc.yaml
  optim_conf: {lr: 3.0e-5}
