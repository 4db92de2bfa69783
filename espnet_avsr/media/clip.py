"""An utterance as a model takes it, and reading one from its stored files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from espnet_avsr.media.crop_file import Pixels, load_crops
from espnet_avsr.media.sound import load_sound
from espnet_avsr.media.source import Source


@dataclass(frozen=True)
class Clip:
    """An utterance as a model takes it. A stream that is absent has no samples or no frames.

    `sound` is (samples,) at 16 kHz, `lips` is uint8 (T, size, size, 1 or 3), and `face` (T,) is false for a black crop.
    """

    sound: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    lips: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    face: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))

    @property
    def is_empty(self) -> bool:
        return not (len(self.sound) or self.face.any())


def load(stored: Source, uses_audio: bool, pixels: Pixels | None) -> Clip:
    """The streams of a stored clip that a model uses. `pixels` is None for a model that reads no lips."""
    sound = load_sound(stored.sound) if uses_audio and stored.sound else Clip().sound
    if pixels and stored.picture:
        return Clip(sound, *load_crops(Path(stored.picture), pixels))
    return Clip(sound)
