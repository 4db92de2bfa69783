"""What stage 12 and `transcribe` ask of a model of any kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.source import CROP_SCALE, MAX_SEGMENT_SECONDS, ROI_SIZE


@dataclass(frozen=True)
class ModelInfo:
    """The input that a model takes, and a few facts about it."""

    uses_audio: bool = True
    pixels: Pixels | None = None  # None if it reads no lips
    roi_size: int = ROI_SIZE  # the size at which its training crops were stored
    longest: float = MAX_SEGMENT_SECONDS  # the seconds of its longest training utterance
    lang: str = "kk"
    parameters: int = 0
    crop_scale: float = CROP_SCALE  # the side of a lip crop, in distances between the eyes

    def without(self, stream: str | None) -> "ModelInfo":
        """The same model, given no input of this stream."""
        remaining = replace(
            self, uses_audio=self.uses_audio and stream != "audio", pixels=None if stream == "video" else self.pixels
        )
        if not (remaining.uses_audio or remaining.pixels):
            raise UserError(f"without: {stream} leaves this model no stream to recognise")
        return remaining


@dataclass(frozen=True)
class Posteriors:
    """CTC log-probabilities (T, V), `rate` frames a second."""

    log_probs: np.ndarray
    rate: float
    vocabulary: Sequence[str]
    blank: int


@dataclass(frozen=True)
class Word:
    """`start` and `end` are in seconds, and `confidence` is from 0 to 1."""

    text: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Hypothesis:
    text: str = ""
    tokens: tuple[str, ...] = ()
    token_ids: tuple[int, ...] = ()
    score: float = 0.0
    posteriors: Posteriors | None = None
    words: tuple[Word, ...] = ()  # from a search that times them itself
    lang: str | None = None  # from a model that chooses among languages


class Search(Protocol):
    info: ModelInfo
    batch_size: int  # how many clips to give it at a time

    def decode(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        """A clip with no stream at all gets no words."""
        ...
