# The same study with the small frontends, at a size that two cores can run on an hour of speech.
base: paper.yaml
seeds: [0, 1000, 2000]
options: {roi_size: 96, sync: false, max_wav_duration: 20}

systems:
  audio_only:
    asr_config: ../tuning/train_small_audio_only.yaml
    # These options are shared by the systems below. With AdamW they would need about twice as many epochs.
    asr_args: &longer >-
      --optim muon --optim_conf lr=0.006 weight_decay=0.05 --batch_size 16
      --max_epoch 32 --scheduler linear_decay --scheduler_conf warmup_steps=30
  video_only: {asr_config: ../tuning/train_small_video_only.yaml, asr_args: *longer}
  whisper: {title: Whisper-tiny, asr_config: ../tuning/train_small_whisper.yaml}
  avhubert: {asr_config: ../tuning/train_small_avhubert.yaml, asr_args: *longer}
  mlca: {asr_config: ../tuning/train_small_mlca.yaml, asr_args: *longer}
  representation_fusion: {asr_config: ../tuning/train_small_representation_fusion.yaml, asr_args: *longer}
  hierarchical_only: {asr_config: ../tuning/train_small_hierarchical_only.yaml, asr_args: *longer}
  cross_modal_only: {asr_config: ../tuning/train_small_cross_modal_only.yaml, asr_args: *longer}
  full: {asr_config: ../tuning/train_small.yaml, asr_args: *longer}
  # Few tokens, so that they are parts of words. On a corpus as small as GRID, CTC learns whole words slowly.
  bpe: {asr_config: ../tuning/train_small.yaml, asr_args: *longer, nbpe: 45}
