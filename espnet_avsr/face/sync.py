"""The offset between sound and lips, by canonical correlation between their changes, fitted on the corpus itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from espnet_avsr.media.spectrum import BANDS, STEP_MS, STEPS_PER_FRAME, log_bands

PIXELS = Pixels(20, grey=True)
TOLERANCE_MS = 40
CONFIDENT = 0.95  # the least confidence with which an offset is corrected

_MAX_OFFSET_MS = 600
_LAGS = np.arange(-_MAX_OFFSET_MS // STEP_MS, _MAX_OFFSET_MS // STEP_MS + 1)  # in steps of the spectrogram
_LIPS_IN_CROP = np.s_[:, 4:-2, 2:-2]
_CANONICAL_DIRECTIONS = 8
_LIPS_RIDGE = 0.3  # of the mean variance
_SOUND_RIDGE = 0.03
_FOLDS = 5
_FITTING_ROUNDS = 3
_MIN_CLIPS = 10
_MIN_FRAMES = 20


@dataclass(frozen=True)
class Offset:
    """`milliseconds` is a whole number of frames, and positive when the sound is late.

    `confidence` is the probability that it is right to within one frame.
    """

    milliseconds: int = 0
    confidence: float = 0.0

    @property
    def is_fault(self) -> bool:
        return abs(self.milliseconds) > TOLERANCE_MS and self.confidence >= CONFIDENT


@dataclass(frozen=True)
class Changes:
    """Changes over one video frame: of the `lips` (T, pixels), and of the `sound` (steps, bands) at every 10 ms.

    `steps` (T,) is the row of `sound` that goes with each row of `lips` if there is no offset.
    """

    lips: np.ndarray
    sound: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, clip: Clip) -> "Changes | None":
        """None if the clip has too little sound or face to tell."""
        frames = np.flatnonzero(clip.face[1:] & clip.face[:-1])  # these and the next ones have a face
        if len(frames) < _MIN_FRAMES or len(clip.sound) < _MIN_FRAMES * SAMPLES_PER_FRAME:
            return None
        lips = clip.lips[_LIPS_IN_CROP].reshape(len(clip.lips), -1).astype(np.float32)
        bands = log_bands(clip.sound)
        sound = _with_unit_deviation(bands[STEPS_PER_FRAME:] - bands[:-STEPS_PER_FRAME])
        steps = frames * STEPS_PER_FRAME + STEPS_PER_FRAME // 2
        margin = _LAGS[-1]
        missing_steps = max(0, steps[-1] + 1 - len(sound))
        sound = np.pad(sound, ((margin, margin + missing_steps), (0, 0)))
        return cls(_with_unit_deviation(lips[frames + 1] - lips[frames]), sound, steps + margin)


class SyncModel:
    """Each clip is measured with directions that were fitted without it, or the fit would pull its offset to zero.

    The directions are those in which most of the corpus agrees, so an offset that all clips share is not found.
    """

    def __init__(self, sample: Sequence[Changes]) -> None:
        self._directions: list[tuple[np.ndarray, np.ndarray]] = []  # for each fold: of the lips, and of the sound
        if len(sample) < _MIN_CLIPS:
            return
        lags = [0] * len(sample)
        for _ in range(_FITTING_ROUNDS):
            pairs = [np.hstack([c.lips, c.sound[c.steps + lag]]) for c, lag in zip(sample, lags, strict=True)]
            products = np.zeros((_FOLDS, pairs[0].shape[1], pairs[0].shape[1]))
            for clip, pair in zip(sample, pairs, strict=True):
                products[_fold(clip)] += pair.T @ pair
            self._directions = [_canonical_directions(products.sum(0) - held_out) for held_out in products]
            lags = [_LAGS[self._correlations(clip).argmax()] for clip in sample]

    def offset(self, clip: Changes) -> Offset:
        correlations = self._correlations(clip)
        frames = round(_LAGS[correlations.argmax()] / STEPS_PER_FRAME)
        milliseconds = frames * 1000 // FRAME_RATE
        is_near = np.abs(_LAGS - frames * STEPS_PER_FRAME) * STEP_MS <= TOLERANCE_MS
        if not self._directions or is_near[0] or is_near[-1]:  # at the edge, the true offset may lie beyond it
            return Offset(milliseconds, 0.0)
        # A correlation r over n frames gives a log-likelihood of about n r².
        log_likelihoods = len(clip.lips) * correlations.clip(0) ** 2
        likelihoods = np.exp(log_likelihoods - log_likelihoods.max())
        return Offset(milliseconds, round(float(likelihoods[is_near].sum() / likelihoods.sum()), 3))

    def _correlations(self, clip: Changes) -> np.ndarray:
        """At each of _LAGS."""
        if self._directions:
            lip_directions, sound_directions = self._directions[_fold(clip)]
        else:  # too few clips to learn from: a mouth that opens gets darker, and its sound gets louder
            lip_directions = -np.ones((clip.lips.shape[1], 1))
            sound_directions = np.ones((BANDS, 1))
        lips = clip.lips @ lip_directions
        sound = clip.sound @ sound_directions
        scale = np.sqrt(np.square(lips).sum() * np.square(sound).sum() / STEPS_PER_FRAME)
        return np.einsum("tk,ltk->l", lips, sound[clip.steps + _LAGS[:, None]]) / (scale + 1e-9)


def shifted(sound: np.ndarray, milliseconds: int) -> np.ndarray:
    """The sound with its offset undone, at the same length."""
    late_samples = milliseconds * SAMPLE_RATE // 1000
    padded = np.pad(sound, (max(-late_samples, 0), max(late_samples, 0)))
    return padded[max(late_samples, 0) :][: len(sound)]


def _fold(clip: Changes) -> int:
    """A hash of the content, so that a clip is in the same fold whatever the order of the clips."""
    return int(np.abs(clip.lips).sum() * 7) % _FOLDS


def _canonical_directions(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the lips and for the sound, each weighted by its correlation. `products` has the lips first."""
    lips = _whitening(products[:-BANDS, :-BANDS], _LIPS_RIDGE)
    sound = _whitening(products[-BANDS:, -BANDS:], _SOUND_RIDGE)
    left, correlations, right = np.linalg.svd(lips.T @ products[:-BANDS, -BANDS:] @ sound, full_matrices=False)
    weights = np.sqrt(correlations[:_CANONICAL_DIRECTIONS])
    return lips @ left[:, :_CANONICAL_DIRECTIONS] * weights, sound @ right[:_CANONICAL_DIRECTIONS].T * weights


def _whitening(covariance: np.ndarray, ridge: float) -> np.ndarray:
    variances, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(variances.clip(0) + ridge * variances.mean() + 1e-9)


def _with_unit_deviation(changes: np.ndarray) -> np.ndarray:
    return changes / (changes.std() + 1e-6)
