"""Additive noise, and the telephone channel."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import SAMPLE_RATE, SOUND_SUFFIXES

_TELEPHONE_BAND_HZ = (300, 3400)
_MU = 255  # G.711's µ-law
_MU_LAW_STEPS = 127  # on each side of zero, in eight bits


def add_noise(speech: np.ndarray, noise: np.ndarray, snr: float) -> np.ndarray:
    """The paper's eq. 20, with `snr` in dB. Silent noise adds nothing."""
    noise_power = _power(noise)
    if not noise_power:
        return speech
    return (speech + noise * np.sqrt(_power(speech) / noise_power / 10 ** (snr / 10))).astype(np.float32)


def mixture(sounds: Iterable[np.ndarray], samples: int, rng: np.random.Generator) -> np.ndarray:
    """The sum of the sounds at equal power, each looped from a random point. Several voices give babble."""
    mixed = np.zeros(samples, np.float32)
    for sound in sounds:
        if len(sound):
            start = rng.integers(len(sound))
            rotated = np.concatenate([sound[start : start + samples], sound[: min(start, samples)]])
            looped = np.resize(rotated, samples)
            mixed += looped / (np.sqrt(_power(looped)) or 1)
    return mixed


def telephone(sound: np.ndarray) -> np.ndarray:
    """The sound as after a G.711 line: 300 to 3,400 Hz, at 8 kHz, in eight bits of µ-law."""
    from scipy.signal import butter, resample_poly, sosfilt

    band_pass = butter(4, _TELEPHONE_BAND_HZ, "bandpass", fs=SAMPLE_RATE // 2, output="sos")
    narrow = sosfilt(band_pass, resample_poly(sound, 1, 2))
    peak = np.abs(narrow).max() or 1
    levels = np.round(_MU_LAW_STEPS * np.log1p(_MU * np.abs(narrow) / peak) / np.log(_MU + 1)) / _MU_LAW_STEPS
    decoded = np.sign(narrow) * peak * ((_MU + 1) ** levels - 1) / _MU
    return resample_poly(decoded, 2, 1)[: len(sound)].astype(np.float32)


def noise_files(folder: Path, option: str) -> list[Path]:
    """The sound files at any depth of the folder that `option` names, sorted."""
    files = [path for path in folder.rglob("*") if path.suffix.lower() in SOUND_SUFFIXES and path.name[0] != "."]
    if not files:
        raise UserError(f"{option}: {shown(folder)} holds no sound files")
    return sorted(files)


def _power(sound: np.ndarray) -> float:
    return float(np.square(sound).mean())
