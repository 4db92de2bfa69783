# The models with lips beside the strongest audio-only one, in babble.
seeds: [0]
options: {corpus_layout: grid, lang: en, split: utterance}
systems:
  audio_only: {title: Audio-only Whisper-tiny, asr_config: train_whisper_tiny.yaml}
  flamingo: {title: Whisper-Flamingo, asr_config: train_whisper_flamingo.yaml}
  small: {title: Small BiModalHformer, asr_config: train_grid.yaml}
  adapter: {title: Whisper-tiny with the lip adapter, asr_config: train_lips_whisper.yaml}
baseline: audio_only
proposed: adapter
conditions: [babble_10dB, babble_5dB, babble_0dB, babble_-5dB, babble_-10dB]
