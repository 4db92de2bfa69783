# BiModalHformer on Whisper's encoder, which was pretrained on Kazakh too. The name of a Whisper that was tuned on
# Kazakh, or of your own exp/asr_<tag>, is a better start still.
base: ../train_avsr.yaml
frontend_conf:
  audio: {type: whisper, name: openai/whisper-small, frozen_layers: 6}
