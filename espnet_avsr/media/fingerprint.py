"""Telling that two files hold the same recording, even if one was coded again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.media.spectrum import log_bands

_SAME, _SAME_LENGTH = 0.97, 0.15  # correlation; seconds
_BANDS, _STEPS = 10, 48  # the bands up to 3 kHz, which every codec keeps


@dataclass(frozen=True)
class Fingerprint:
    seconds: float
    vector: np.ndarray

    @classmethod
    def of(cls, sound: np.ndarray) -> "Fingerprint":
        """How the spectrum changes from the first loud moment to the last: codecs pad the ends differently."""
        loud = np.flatnonzero(np.abs(sound) >= 0.2 * np.abs(sound).max())
        sound = sound[loud[0] : loud[-1] + 1]
        bands = cv2.resize(log_bands(sound)[:, :_BANDS].copy(), (_BANDS, _STEPS), interpolation=cv2.INTER_AREA)
        vector = (bands - bands.mean(0) - bands.mean(1, keepdims=True) + bands.mean()).ravel()
        return cls(len(sound) / SAMPLE_RATE, vector / (np.linalg.norm(vector) + 1e-9))


def twins(prints: Mapping[str, Fingerprint]) -> Iterator[tuple[str, str]]:
    """Pairs of keys with the same sound. Only those of about the same length are compared."""
    keys = sorted(prints, key=lambda key: (prints[key].seconds, key))
    seconds, vectors = np.array([prints[key].seconds for key in keys]), np.array([prints[key].vector for key in keys])
    for number, key in enumerate(keys):
        start = np.searchsorted(seconds, seconds[number] - _SAME_LENGTH)
        if len(same := np.flatnonzero(vectors[start:number] @ vectors[number] >= _SAME)):
            yield keys[start + same[0]], key
