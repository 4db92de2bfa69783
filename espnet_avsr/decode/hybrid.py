"""Our models as a recogniser: ESPnet's joint CTC/attention beam search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from espnet2.legacy.nets.batch_beam_search import BatchBeamSearch
from espnet2.legacy.nets.scorers.length_bonus import LengthBonus

from espnet_avsr.decode.ctc_scorer import CtcPrefixScorer
from espnet_avsr.decode.decoder_scorer import CachedDecoder
from espnet_avsr.decode.recogniser import Hypothesis, Posteriors
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.model.avsr import AvsrModel
from espnet_avsr.model.batch import batch_clips
from espnet_avsr.model.build import load_model
from espnet_avsr.model.construct import construct
from espnet_avsr.model.device import device_for
from espnet_avsr.text.tokens import joined


@dataclass(frozen=True)
class SearchOptions:
    """The keys of a decode config."""

    beam_size: int = 10
    ctc_weight: float = 0.3
    penalty: float = 0.0
    maxlenratio: float = 0.0
    minlenratio: float = 0.0
    batch_size: int = 8
    without: Literal["audio", "video"] | None = None  # decode as if this stream were missing

    def __post_init__(self) -> None:
        if min(self.beam_size, self.batch_size) < 1 or not 0 <= self.ctc_weight <= 1:
            raise ValueError("beam_size and batch_size must be at least 1, and ctc_weight between 0 and 1")

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "SearchOptions":
        return construct(cls, config, "inference_config")


class HybridRecogniser:
    def __init__(self, model: AvsrModel, options: SearchOptions, roi_size: int) -> None:
        video = model.frontend.video
        self.hears = model.frontend.audio is not None and options.without != "audio"
        self.pixels = video.pixels if video is not None and options.without != "video" else None
        if not (self.hears or self.pixels):
            raise UserError(f"without: {options.without} leaves this model no stream to recognise")
        self.roi_size, self._model, self._options = roi_size, model, options
        self.batch_size = options.batch_size
        self._search = beam_search(model, options)

    @classmethod
    def load(cls, folder: Path, checkpoint: str | None, options: SearchOptions, ngpu: int | None) -> "HybridRecogniser":
        model, config = load_model(folder, checkpoint)
        return cls(model.to(device_for(ngpu)), options, config["roi_size"])

    @torch.inference_mode()
    def recognise(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        """A clip with no stream at all gets no words."""
        model, options = self._model, self._options
        device = next(model.parameters()).device
        fused, lengths = model.encode(**{key: value.to(device) for key, value in batch_clips(clips).items()})
        nbests = self._search(fused, options.maxlenratio, options.minlenratio, x_lengths=lengths)
        hypotheses = []
        for clip, nbest, frames, length in zip(clips, nbests, fused, lengths.tolist(), strict=True):
            if not nbest or not (len(clip.sound) or len(clip.lips)):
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


def beam_search(model: AvsrModel, options: SearchOptions) -> BatchBeamSearch:
    """A model that was trained with one of its two heads is searched with that one."""
    ctc_weight = 0.0 if model.ctc is None else 1.0 if model.decoder is None else options.ctc_weight
    decoder = model.decoder
    scorers = {
        "decoder": CachedDecoder(decoder) if decoder and CachedDecoder.supports(decoder) else decoder,
        "ctc": model.ctc and CtcPrefixScorer(model.ctc, model.blank_id, model.eos),
        "length_bonus": LengthBonus(model.vocab_size),
    }
    return BatchBeamSearch(
        scorers,
        {"decoder": 1 - ctc_weight, "ctc": ctc_weight, "length_bonus": options.penalty},
        beam_size=min(options.beam_size, model.vocab_size - 1),  # the first step has no more to choose from
        vocab_size=model.vocab_size,
        sos=model.sos,
        eos=model.eos,
        pre_beam_score_key=None if ctc_weight == 1 else "full",
    )
