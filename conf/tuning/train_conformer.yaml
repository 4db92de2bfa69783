# The Conformer baseline: ESPnet's own encoder, over the two streams joined frame by frame.
base: ../train_avsr.yaml
encoder: conformer
encoder_conf:
  output_size: 256
  attention_heads: 4
  linear_units: 1024
  num_blocks: 6
  dropout_rate: 0.1
  rel_pos_type: latest
  pos_enc_layer_type: rel_pos
  selfattention_layer_type: rel_selfattn
  macaron_style: true
  use_cnn_module: true
  cnn_module_kernel: 31
