# The AV-HuBERT baseline at its base size: pretrained by masked cluster prediction on your corpus, then fine-tuned.
base: ../train_avsr.yaml
frontend_conf:
  audio: {type: log_mel, n_mels: 26, size: 104, blocks: 0}
  video: {type: resnet, image_size: 88}
encoder: avhubert
encoder_conf: {output_size: 768, attention_heads: 12, linear_units: 3072, num_blocks: 12, dropout_rate: 0.1}
decoder_conf: {linear_units: 3072, num_blocks: 6}
model_conf: {audio_dropout: 0.25, video_dropout: 0.25}
augment_conf: {shift: 0.04, flip: true}
pretrain_conf: {clusters: [100, 100, 500, 1000, 2000], max_epoch: 20}
batch_size: 16
optim_conf: {lr: 3.0e-4}
