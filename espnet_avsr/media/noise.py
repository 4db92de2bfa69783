"""Adding noise to a waveform."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import SOUND_SUFFIXES


def add_noise(speech: np.ndarray, noise: np.ndarray, snr: float) -> np.ndarray:
    """The paper's eq. 20, with `snr` in dB. A silent span of noise adds nothing."""
    if not (power := _power(noise)):
        return speech
    return (speech + noise * np.sqrt(_power(speech) / power / 10 ** (snr / 10))).astype(np.float32)


def mixture(sounds: Iterable[np.ndarray], samples: int, rng: np.random.Generator) -> np.ndarray:
    """The sounds at equal power, each looped from a random point. Of several voices, this is babble."""
    mixed = np.zeros(samples, np.float32)
    for sound in sounds:
        if len(sound):
            start = rng.integers(len(sound))
            span = np.resize(np.concatenate([sound[start : start + samples], sound[: min(start, samples)]]), samples)
            mixed += span / (np.sqrt(_power(span)) or 1)
    return mixed


def noise_files(folder: Path) -> list[Path]:
    files = [path for path in folder.rglob("*") if path.suffix.lower() in SOUND_SUFFIXES and path.name[0] != "."]
    if not files:
        raise UserError(f"augment_conf.noise_folder: {shown(folder)} holds no sound files")
    return sorted(files)


def _power(sound: np.ndarray) -> float:
    return float(np.square(sound).mean())
