# The default GRID model beside the same recipe on each stream alone, in babble.
seeds: [0]
options: {corpus_layout: grid, lang: en, split: utterance}
systems:
  audio_only:
    title: Audio only
    asr_config: train_grid.yaml
    # With the learning rate that suits it, as in train_small_audio_only.yaml.
    asr_args: --frontend_conf video=null --optim_conf lr=0.001 --scheduler_conf warmup_steps=100
  video_only: {title: Video only, asr_config: train_grid.yaml, asr_args: --frontend_conf audio=null}
  full: {title: Sound and lips, asr_config: train_grid.yaml}
baseline: audio_only
proposed: full
audio_only: audio_only
video_only: video_only
conditions: [babble_10dB, babble_5dB, babble_0dB, babble_-5dB, babble_-10dB]
