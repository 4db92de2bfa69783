# The MLCA-AVSR baseline, on the small frontends.
base: train_small.yaml
encoder: mlca
encoder_conf: {output_size: 96, linear_units: 192, num_blocks: 2, dropout_rate: 0.0, clock_shift: 5.0}
model_conf: {interctc_weight: 0.5}
