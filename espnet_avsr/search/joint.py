"""Decoding a hybrid model with ESPnet's joint CTC/attention beam search."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from espnet2.legacy.nets.batch_beam_search import BatchBeamSearch
from espnet2.legacy.nets.scorers.length_bonus import LengthBonus

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.nn.hybrid import HybridNetwork
from espnet_avsr.search.ctc_scorer import CtcPrefixScorer
from espnet_avsr.search.decoder_scorer import CachedDecoder
from espnet_avsr.search.hotword_scorer import HotwordScorer
from espnet_avsr.search.hotwords import HotwordBias, in_model_letters
from espnet_avsr.search.interface import Hypothesis, ModelInfo, Posteriors
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.text.tokens import joined

_HOTWORD_WEIGHT = 1.0

# It warns of each hypothesis that is as long as its frames, by its place in the batch, which tells a user nothing.
logging.getLogger(BatchBeamSearch.__module__).setLevel(logging.ERROR)


class JointSearch:
    def __init__(self, model: HybridNetwork, options: SearchOptions, info: ModelInfo, lm: Any = None) -> None:
        self.info, self.batch_size = info.without(options.without), options.batch_size
        self._model, self._options = model, options
        self._search = beam_search(model, options, lm, in_model_letters(options.hotwords, model.token_list, info.lang))

    @torch.inference_mode()
    def decode(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        model, options = self._model, self._options
        encoded, lengths = model.encode(**batch_clips(clips, next(model.parameters()).device))
        nbests = self._search(encoded, options.maxlenratio, options.minlenratio, x_lengths=lengths)
        hypotheses = []
        for clip, nbest, frames, length in zip(clips, nbests, encoded, lengths.tolist(), strict=True):
            if not nbest or clip.is_empty:
                hypotheses.append(Hypothesis())
                continue
            ids = tuple(token for token in nbest[0].yseq.tolist() if token not in (model.eos, model.blank_id))
            tokens = tuple(model.token_list[token] for token in ids)
            posteriors = None
            if model.ctc is not None:
                log_probs = model.ctc.log_softmax(frames[None, :length])[0].cpu().numpy()
                posteriors = Posteriors(log_probs, ENCODER_RATE, model.token_list, model.blank_id)
            hypotheses.append(Hypothesis(joined(tokens), tokens, ids, float(nbest[0].score), posteriors))
        return hypotheses


def beam_search(
    model: HybridNetwork, options: SearchOptions, lm: Any = None, hotwords: Sequence[str] = ()
) -> BatchBeamSearch:
    """A model that was trained with one of its two heads is searched with that one. `lm` joins by shallow fusion."""
    ctc_weight = options.ctc_weight
    if model.ctc is None:
        ctc_weight = 0.0
    elif model.decoder is None:
        ctc_weight = 1.0
    decoder = model.decoder
    scorers = {
        "decoder": CachedDecoder(decoder) if decoder and CachedDecoder.supports(decoder) else decoder,
        "ctc": model.ctc and CtcPrefixScorer(model.ctc, model.blank_id, model.eos),
        "lm": lm,
        "length_bonus": LengthBonus(model.vocab_size),
    }
    weights = {"decoder": 1 - ctc_weight, "ctc": ctc_weight, "lm": options.lm_weight, "length_bonus": options.penalty}
    if hotwords:
        scorers["hotwords"] = HotwordScorer(HotwordBias(hotwords, model.token_list, _HOTWORD_WEIGHT), model.eos)
        weights["hotwords"] = options.hotword_weight
    return BatchBeamSearch(
        scorers,
        weights,
        beam_size=min(options.beam_size, model.vocab_size - 1),  # the first step has no more to choose from
        vocab_size=model.vocab_size,
        sos=model.sos,
        eos=model.eos,
        pre_beam_score_key=None if ctc_weight == 1 else "full",
    )
