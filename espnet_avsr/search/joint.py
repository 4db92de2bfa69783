"""Our models as a recogniser: ESPnet's joint CTC/attention beam search."""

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
from espnet_avsr.search.interface import Hypothesis, ModelInfo, Posteriors
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.text.tokens import joined

# It warns of each hypothesis that is as long as its frames, by its place in the batch, which tells a user nothing.
logging.getLogger(BatchBeamSearch.__module__).setLevel(logging.ERROR)


class JointSearch:
    def __init__(self, model: HybridNetwork, options: SearchOptions, info: ModelInfo, lm: Any = None) -> None:
        self.info, self.batch_size = info.without(options.without), options.batch_size
        self._model, self._options, self._search = model, options, beam_search(model, options, lm)

    @torch.inference_mode()
    def decode(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        model, options = self._model, self._options
        fused, lengths = model.encode(**batch_clips(clips, next(model.parameters()).device))
        nbests = self._search(fused, options.maxlenratio, options.minlenratio, x_lengths=lengths)
        hypotheses = []
        for clip, nbest, frames, length in zip(clips, nbests, fused, lengths.tolist(), strict=True):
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


def beam_search(model: HybridNetwork, options: SearchOptions, lm: Any = None) -> BatchBeamSearch:
    """A model that was trained with one of its two heads is searched with that one. `lm` joins by shallow fusion."""
    ctc_weight = 0.0 if model.ctc is None else 1.0 if model.decoder is None else options.ctc_weight
    decoder = model.decoder
    scorers = {
        "decoder": CachedDecoder(decoder) if decoder and CachedDecoder.supports(decoder) else decoder,
        "ctc": model.ctc and CtcPrefixScorer(model.ctc, model.blank_id, model.eos),
        "lm": lm,
        "length_bonus": LengthBonus(model.vocab_size),
    }
    return BatchBeamSearch(
        scorers,
        {"decoder": 1 - ctc_weight, "ctc": ctc_weight, "lm": options.lm_weight, "length_bonus": options.penalty},
        beam_size=min(options.beam_size, model.vocab_size - 1),  # the first step has no more to choose from
        vocab_size=model.vocab_size,
        sos=model.sos,
        eos=model.eos,
        pre_beam_score_key=None if ctc_weight == 1 else "full",
    )
