"""The offset between sound and lips, by canonical correlation between their changes, fitted on the corpus itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.media.spectrum import BANDS, STEP_MS, log_bands

PIXELS = Pixels(20, grey=True)
TOLERANCE_MS, CONFIDENT = 40, 0.95

_MAX_MS = 600
_STEPS_A_FRAME = 1000 // FRAME_RATE // STEP_MS
_LAGS = np.arange(-_MAX_MS // STEP_MS, _MAX_MS // STEP_MS + 1)
_DIRECTIONS, _FOLDS, _ROUNDS = 8, 5, 3
_FEWEST_CLIPS, _FEWEST_FRAMES = 10, 20


@dataclass(frozen=True)
class Offset:
    """`milliseconds` is in whole frames, positive when the sound is late. `confidence` is that it is right to one."""

    milliseconds: int = 0
    confidence: float = 0.0

    @property
    def is_fault(self) -> bool:
        return abs(self.milliseconds) > TOLERANCE_MS and self.confidence >= CONFIDENT


@dataclass(frozen=True)
class Changes:
    """From one video frame to the next: `lips` (T, pixels), and `sound` (steps, bands) at every 10 ms.

    `steps` (T,) says which row of `sound` each row of `lips` meets at no offset.
    """

    lips: np.ndarray
    sound: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, clip: Clip) -> "Changes | None":
        """None if the clip has too little sound or face to tell."""
        pairs = np.flatnonzero(clip.face[1:] & clip.face[:-1])
        if len(pairs) < _FEWEST_FRAMES or len(clip.sound) < _FEWEST_FRAMES * SAMPLE_RATE // FRAME_RATE:
            return None
        lips = clip.lips[:, 4:-2, 2:-2].reshape(len(clip.lips), -1).astype(np.float32)
        bands = log_bands(clip.sound)
        sound = _scaled(bands[_STEPS_A_FRAME:] - bands[:-_STEPS_A_FRAME])
        steps, margin = pairs * _STEPS_A_FRAME + _STEPS_A_FRAME // 2, _LAGS[-1]
        sound = np.pad(sound, ((margin, margin + max(0, steps[-1] + 1 - len(sound))), (0, 0)))
        return cls(_scaled(lips[pairs + 1] - lips[pairs]), sound, steps + margin)


class SyncModel:
    """Each clip is judged by directions that were fitted without it, or the fit would pull its offset to zero.

    The directions are those in which most of the corpus agrees, so an offset that all clips share goes unseen.
    """

    def __init__(self, sample: Sequence[Changes]) -> None:
        self._folds: list[tuple[np.ndarray, np.ndarray]] = []
        lags = [0] * len(sample)
        for _ in range(_ROUNDS if len(sample) >= _FEWEST_CLIPS else 0):
            pairs = [np.hstack([c.lips, c.sound[c.steps + lag]]) for c, lag in zip(sample, lags, strict=True)]
            products = np.zeros((_FOLDS, pairs[0].shape[1], pairs[0].shape[1]))
            for clip, pair in zip(sample, pairs, strict=True):
                products[_fold(clip)] += pair.T @ pair
            self._folds = [_directions(products.sum(0) - own) for own in products]
            lags = [_LAGS[self._correlation(clip).argmax()] for clip in sample]

    def offset(self, clip: Changes) -> Offset:
        correlation = self._correlation(clip)
        frames = round(_LAGS[correlation.argmax()] / _STEPS_A_FRAME)
        # A correlation r over n frames is evidence of about n r² nats.
        evidence = len(clip.lips) * correlation.clip(0) ** 2
        belief = np.exp(evidence - evidence.max())
        near = np.abs(_LAGS - frames * _STEPS_A_FRAME) * STEP_MS <= TOLERANCE_MS
        trusted = bool(self._folds) and not (near[0] or near[-1])
        return Offset(frames * 1000 // FRAME_RATE, round(float(belief[near].sum() / belief.sum()), 3) * trusted)

    def _correlation(self, clip: Changes) -> np.ndarray:
        """At each of _LAGS."""
        if self._folds:
            to_lips, to_sound = self._folds[_fold(clip)]
        else:  # too few clips to learn from: a mouth that opens gets darker, and its sound louder
            to_lips, to_sound = -np.ones((clip.lips.shape[1], 1)), np.ones((BANDS, 1))
        lips, sound = clip.lips @ to_lips, clip.sound @ to_sound
        scale = np.sqrt(np.square(lips).sum() * np.square(sound).sum() / _STEPS_A_FRAME)
        return np.einsum("tk,ltk->l", lips, sound[clip.steps + _LAGS[:, None]]) / (scale + 1e-9)


def shifted(sound: np.ndarray, milliseconds: int) -> np.ndarray:
    """The sound with its offset undone, at the same length."""
    late = milliseconds * SAMPLE_RATE // 1000
    return np.pad(sound, (max(-late, 0), max(late, 0)))[max(late, 0) :][: len(sound)]


def _fold(clip: Changes) -> int:
    return int(np.abs(clip.lips).sum() * 7) % _FOLDS  # by content, so that a clip has the same fold in any order


def _directions(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Canonical directions for lips and for sound, each weighted by its correlation."""

    def whitening(block: np.ndarray, ridge: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(block)
        return vectors / np.sqrt(values.clip(0) + ridge * values.mean() + 1e-9)

    lips, sound = whitening(products[:-BANDS, :-BANDS], 0.3), whitening(products[-BANDS:, -BANDS:], 0.03)
    left, correlations, right = np.linalg.svd(lips.T @ products[:-BANDS, -BANDS:] @ sound, full_matrices=False)
    weights = np.sqrt(correlations[:_DIRECTIONS])
    return lips @ left[:, :_DIRECTIONS] * weights, sound @ right[:_DIRECTIONS].T * weights


def _scaled(changes: np.ndarray) -> np.ndarray:
    return changes / (changes.std() + 1e-6)
