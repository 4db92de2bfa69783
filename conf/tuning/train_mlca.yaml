# The MLCA-AVSR baseline, on the paper's frontends: cross-attention at three depths, intermediate CTC, no history.
base: ../train_avsr.yaml
encoder: mlca
encoder_conf: {output_size: 256, attention_heads: 4, linear_units: 1024, num_blocks: 3, dropout_rate: 0.3}
model_conf: {interctc_weight: 0.5}
