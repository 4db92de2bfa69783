# The small model, trained for longer and in noise so loud that it learns when to stop trusting the sound.
base: ../../../../conf/tuning/train_small.yaml
model_conf: {video_dropout: 0.2}
augment_conf: {noise_probability: 0.5, snr: [-15, 15]}
max_epoch: 100
keep_nbest_models: 10
