# The AV-HuBERT baseline, on the small frontends.
base: train_small.yaml
encoder: avhubert
encoder_conf: {output_size: 96, attention_heads: 4, linear_units: 192, num_blocks: 4, position_kernel: 15, dropout_rate: 0.0}
pretrain_conf: {clusters: [50, 100], max_epoch: 4}
