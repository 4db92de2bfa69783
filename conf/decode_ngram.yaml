# The CTC head with a word n-gram and its lexicon: the model card's settings, with fewer tokens and frames.
search: ngram
lm_weight: 1.2
word_score: 1.0
sil_score: -0.2
beam_size: 1000
beam_size_token: 20
beam_threshold: 15
sure_blank: 0.999  # a run of frames whose blank is this probable counts as one
tune: false  # true chooses lm_weight and word_score on the valid set
