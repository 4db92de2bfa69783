"""Making new voices from a corpus's own, so that a model that meets few speakers does not depend on them."""

import numpy as np

_SPEEDS = (0.8, 1.9)  # pitch and formants move with the speed
_MAX_TILT = 0.9  # the coefficient of a first-order filter, which makes the voice brighter or duller
_TRIM_PROBABILITY = 0.5
_TRIMMED_ENERGY = 0.01  # the share that is cut from each end, which takes the silence with it


def changed_voice(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same speech at another speed, pitch and timbre. Its length changes."""
    if not sound.any():
        return sound
    if rng.random() < _TRIM_PROBABILITY:
        energy = np.cumsum(np.square(sound))
        start, end = np.searchsorted(energy, energy[-1] * np.array([_TRIMMED_ENERGY, 1 - _TRIMMED_ENERGY]))
        sound = sound[start : end + 1]
    speed = np.exp(rng.uniform(*np.log(_SPEEDS)))
    resampled = np.interp(np.arange(0, len(sound), speed), np.arange(len(sound)), sound)
    tilt = rng.uniform(-_MAX_TILT, _MAX_TILT)
    return np.convolve(resampled, [1, tilt])[:-1].astype(np.float32)
