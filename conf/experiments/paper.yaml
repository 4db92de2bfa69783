# The paper's Tables 4 to 8, for a GPU: espnet-avsr experiment conf/experiments/paper.yaml --corpus DIR
seeds: [0, 1000, 2000, 3000, 4000]
options: {roi_size: 224, sync: true, max_wav_duration: 8}  # as in egs2/qazavsr

systems:
  audio_only: {title: Audio only, asr_config: ../tuning/train_audio_only.yaml}
  video_only: {title: Video only, asr_config: ../tuning/train_video_only.yaml}
  whisper: {title: Whisper-small, asr_config: ../tuning/train_whisper_small.yaml}
  avhubert: {title: AV-HuBERT, asr_config: ../tuning/train_avhubert.yaml}
  mlca: {title: MLCA-AVSR, asr_config: ../tuning/train_mlca.yaml}
  representation_fusion: {title: Representation fusion, asr_config: ../tuning/train_representation_fusion.yaml}
  hierarchical_only: {title: Hierarchical only, asr_config: ../tuning/train_hierarchical_only.yaml}
  cross_modal_only: {title: Cross-modal only, asr_config: ../tuning/train_cross_modal_only.yaml}
  full: {title: BiModalHformer, asr_config: ../train_avsr.yaml}
  bpe: {title: "BiModalHformer, BPE", asr_config: ../train_avsr.yaml, token_type: bpe, nbpe: 2000}

baseline: audio_only
proposed: full
audio_only: audio_only
video_only: video_only
bootstrap: utterance

conditions:
  - babble_10dB
  - babble_5dB
  - babble_0dB
  - babble_-5dB
  - noise_0dB  # with --noise_folder
  - reverb  # with --rir_folder
  - room_0.6s
  - overlap_0dB
  - covered_50
  - lost_30
