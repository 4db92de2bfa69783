# The small model, trained for longer.
base: ../../../../conf/tuning/train_small.yaml
max_epoch: 80
keep_nbest_models: 10
