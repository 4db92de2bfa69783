"""What stage 12 and `transcribe` ask of a model of any kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.crop_file import Pixels


@dataclass(frozen=True)
class Posteriors:
    """CTC log-probabilities (T, V), `rate` frames a second."""

    log_probs: np.ndarray
    rate: int
    vocabulary: Sequence[str]
    blank: int


@dataclass(frozen=True)
class Hypothesis:
    text: str = ""
    tokens: tuple[str, ...] = ()
    token_ids: tuple[int, ...] = ()
    score: float = 0.0
    posteriors: Posteriors | None = None


class Recogniser(Protocol):
    hears: bool
    pixels: Pixels | None  # None if it reads no lips
    roi_size: int  # the size at which its training crops were stored
    batch_size: int  # how many clips to give it at a time

    def recognise(self, clips: Sequence[Clip]) -> list[Hypothesis]: ...
