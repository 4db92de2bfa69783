# Two encoders under one CTC head. Here they start from the published Kazakh and Russian models; name your own
# exp/asr_<tag> folders to join those.
base: train_ctc.yaml
frontend_conf:
  audio:
    type: dual_wav2vec2
    first: {name: alibiserikbay/kazakh-russian-mixed-stt/asr/kk, frozen_layers: 0, mask_time_prob: 0.5, mask_feature_prob: 0.1}
    second: {name: alibiserikbay/kazakh-russian-mixed-stt/asr/ru, frozen_layers: 0, mask_time_prob: 0.5, mask_feature_prob: 0.1}
optim_conf: {lr: 3.0e-5}
