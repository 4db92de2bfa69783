"""Making a waveform worse: noise, and the telephone band."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import SAMPLE_RATE, SOUND_SUFFIXES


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


def telephone(sound: np.ndarray) -> np.ndarray:
    """As over a G.711 line: 300 to 3,400 Hz, at 8 kHz, in eight bits of µ-law."""
    from scipy.signal import butter, resample_poly, sosfilt

    narrow = sosfilt(butter(4, (300, 3400), "bandpass", fs=SAMPLE_RATE // 2, output="sos"), resample_poly(sound, 1, 2))
    peak = np.abs(narrow).max() or 1
    levels = np.round(127 * np.log1p(255 * np.abs(narrow) / peak) / np.log(256)) / 127
    return resample_poly(np.sign(narrow) * peak * (256**levels - 1) / 255, 2, 1)[: len(sound)].astype(np.float32)


def noise_files(folder: Path, option: str) -> list[Path]:
    files = [path for path in folder.rglob("*") if path.suffix.lower() in SOUND_SUFFIXES and path.name[0] != "."]
    if not files:
        raise UserError(f"{option}: {shown(folder)} holds no sound files")
    return sorted(files)


def _power(sound: np.ndarray) -> float:
    return float(np.square(sound).mean())
