# No cross-modal attention.
base: ../train_avsr.yaml
encoder_conf:
  cross_modal: false
