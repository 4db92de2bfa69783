# The neural language model of stages 6 to 8, for ESPnet's LM task.
lm: seq_rnn
lm_conf: {unit: 512, nlayers: 2, dropout_rate: 0.2}
optim: adam
optim_conf: {lr: 2.0e-3}
batch_type: sorted
batch_size: 64
max_epoch: 20
num_workers: 0
seed: 0
best_model_criterion: [[valid, loss, min]]
keep_nbest_models: 1
