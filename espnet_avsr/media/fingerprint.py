"""Telling that two files hold the same recording, even if one was coded again."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.media.spectrum import log_bands

MIN_CORRELATION = 0.95  # of the same recording; two sentences of one GRID speaker reach 0.81
MAX_LENGTH_DIFFERENCE_SECONDS = 0.15
_BANDS = 10  # those up to 3 kHz, which every codec keeps
_STEPS = 48
_LOUD_SHARE_OF_PEAK = 0.2
_NEARBY_SHARES_OF_PEAK = (0.15, 0.175, 0.225, 0.26)
_SAME_POSITION_SECONDS = 0.01


@dataclass(frozen=True)
class Fingerprint:
    seconds: float
    vector: np.ndarray

    @classmethod
    def of(cls, sound: np.ndarray) -> "Fingerprint":
        """How the spectrum changes from the first loud moment to the last: codecs pad the ends differently."""
        start, end = _loud_part(sound, _LOUD_SHARE_OF_PEAK)
        return cls._of_part(sound[start:end])

    @classmethod
    def variants(cls, sound: np.ndarray) -> list["Fingerprint"]:
        """What `of` gives for this sound, and then what it may give for a copy that was coded again.

        Coding changes the peaks a little, and so which moments are loud.
        """
        shares = (_LOUD_SHARE_OF_PEAK, *_NEARBY_SHARES_OF_PEAK)
        starts, ends = zip(*(_loud_part(sound, share) for share in shares), strict=True)
        return [cls._of_part(sound[start:end]) for start in _distinct(starts) for end in _distinct(ends) if start < end]

    @classmethod
    def _of_part(cls, sound: np.ndarray) -> "Fingerprint":
        bands = cv2.resize(log_bands(sound)[:, :_BANDS].copy(), (_BANDS, _STEPS), interpolation=cv2.INTER_AREA)
        vector = (bands - bands.mean(0) - bands.mean(1, keepdims=True) + bands.mean()).ravel()
        return cls(len(sound) / SAMPLE_RATE, vector / (np.linalg.norm(vector) + 1e-9))


def twins(prints: Mapping[str, Fingerprint]) -> Iterator[tuple[str, str]]:
    """Pairs of keys with the same sound. Only those of about the same length are compared."""
    keys = sorted(prints, key=lambda key: (prints[key].seconds, key))
    seconds = np.array([prints[key].seconds for key in keys])
    vectors = np.array([prints[key].vector for key in keys])
    for number, key in enumerate(keys):
        start = np.searchsorted(seconds, seconds[number] - MAX_LENGTH_DIFFERENCE_SECONDS)
        if len(same := np.flatnonzero(vectors[start:number] @ vectors[number] >= MIN_CORRELATION)):
            yield keys[start + same[0]], key


def _distinct(positions: Iterable[int]) -> list[int]:
    """The first of each group of sample positions that are so close that their fingerprints differ little."""
    kept: list[int] = []
    for position in positions:
        if all(abs(position - other) > _SAME_POSITION_SECONDS * SAMPLE_RATE for other in kept):
            kept.append(position)
    return kept


def _loud_part(sound: np.ndarray, share_of_peak: float) -> tuple[int, int]:
    loud = np.flatnonzero(np.abs(sound) >= share_of_peak * np.abs(sound).max())
    return int(loud[0]), int(loud[-1]) + 1
