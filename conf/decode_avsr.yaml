# ESPnet's joint CTC/attention beam search.
beam_size: 10
ctc_weight: 0.3
penalty: 0.0
batch_size: 8
