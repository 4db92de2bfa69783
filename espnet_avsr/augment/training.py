"""Changes made to training clips as they are loaded."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from espnet_avsr.augment.noise import add_noise, mixture, telephone
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import FRAME_RATE


@dataclass(frozen=True)
class Augmentation:
    """The keys of `augment_conf`."""

    noise_probability: float = 0.0
    snr: tuple[float, float] = (-5.0, 20.0)  # dB, drawn uniformly
    noise_folder: str | None = None  # recordings that take the place of babble half of the time
    babble_voices: int = 6
    telephone_probability: float = 0.0
    shift: float = 0.0  # the crop moves by up to this share of its side
    flip: bool = False
    lost_frames: float = 0.0  # the share of frames masked, on average, in spans of up to 0.2 s

    def __post_init__(self) -> None:
        shares = (self.noise_probability, self.telephone_probability, self.shift, self.lost_frames)
        if not all(0 <= share <= 1 for share in shares):
            raise ValueError("the probabilities, shift and lost_frames must be between 0 and 1")

    @property
    def changes_pixels(self) -> bool:
        return bool(self.shift or self.flip)

    def apply(self, clip: Clip, noises: Callable[[], list[np.ndarray]], rng: np.random.Generator) -> Clip:
        if len(clip.sound) and rng.random() < self.noise_probability:
            noise = mixture(noises(), len(clip.sound), rng)
            clip = replace(clip, sound=add_noise(clip.sound, noise, rng.uniform(min(self.snr), max(self.snr))))
        if self.telephone_probability and len(clip.sound) and rng.random() < self.telephone_probability:
            clip = replace(clip, sound=telephone(clip.sound))
        if len(clip.lips):
            lips = self._moved(clip.lips, rng) if self.changes_pixels else clip.lips
            clip = replace(clip, lips=lips, face=self._with_gaps(clip.face, rng))
        return clip

    def _moved(self, lips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        side = lips.shape[1]
        reach = round(self.shift * side)
        rows, columns = np.clip(np.arange(side) + rng.integers(-reach, reach + 1, (2, 1)), 0, side - 1)
        return lips.take(rows, 1).take(columns[::-1] if self.flip and rng.random() < 0.5 else columns, 2)

    def _with_gaps(self, face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        longest = FRAME_RATE // 5
        kept = face.copy()
        for start in rng.integers(len(face), size=rng.poisson(self.lost_frames * len(face) * 2 / (longest + 1))):
            kept[start : start + rng.integers(1, longest + 1)] = False
        return kept if kept.any() else face
