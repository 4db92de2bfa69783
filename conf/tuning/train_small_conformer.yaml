# The Conformer baseline, on the small frontends.
base: train_small.yaml
encoder: conformer
encoder_conf:
  output_size: 96
  attention_heads: 4
  linear_units: 192
  num_blocks: 2
  dropout_rate: 0.0
  positional_dropout_rate: 0.0
  rel_pos_type: latest
  pos_enc_layer_type: rel_pos
  selfattention_layer_type: rel_selfattn
  macaron_style: true
  use_cnn_module: true
  cnn_module_kernel: 15
