# Whisper's own decoder.
search: whisper
beam_size: 1
window: short  # whole computes all 30 s, however short the speech is
precision: auto  # int8 on a CPU and float16 on a GPU; fp32 runs the model as transformers does
