# No cross-modal attention.
base: train_small.yaml
encoder_conf:
  cross_modal: false
