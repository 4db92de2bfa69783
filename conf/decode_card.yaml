# The settings of the model card of alibiserikbay/kazakh-russian-mixed-stt, with no short cut.
base: decode_ngram.yaml
beam_size_token: 1000
sure_blank: 1.0
precision: fp32
