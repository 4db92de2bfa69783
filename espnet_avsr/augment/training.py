"""Augmentation of training clips: the test sets' corruptions at random levels, and small changes to the crops."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from espnet_avsr.augment.conditions import Condition
from espnet_avsr.augment.corruption import NoisePool, NoNoise, SoundLoader
from espnet_avsr.augment.noise import noise_files
from espnet_avsr.augment.picture import add_gaps, move_crops
from espnet_avsr.augment.voice import changed_voice
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.sound import load_sound

_RECORDED_NOISE_SHARE = 0.5  # of the noisy utterances, if there is a noise_folder


@dataclass(frozen=True)
class Augmentation:
    """The keys of `augment_conf`."""

    noise_probability: float = 0.0
    snr: tuple[float, float] = (-5.0, 20.0)  # dB, drawn uniformly
    noise_folder: str | None = None  # recordings that take the place of babble half of the time
    babble_voices: int = 6
    overlap_probability: float = 0.0  # how often one overlapping voice takes the place of babble
    overlap_snr: list[float] | None = None  # dB; null means `snr`
    voice_change_probability: float = 0.0  # how often the voices in the noise get another pitch and timbre
    telephone_probability: float = 0.0
    shift: float = 0.0  # the crop moves by up to this share of its side
    flip: bool = False
    lost_frames: float = 0.0  # the share of frames masked, on average, in spans of up to 0.2 s

    def __post_init__(self) -> None:
        for key in (*(key for key in vars(self) if key.endswith("_probability")), "shift", "lost_frames"):
            if not 0 <= getattr(self, key) <= 1:
                raise ValueError(f"{key} must be between 0 and 1")
        if self.babble_voices < 1:
            raise ValueError("babble_voices must be at least 1")

    @property
    def changes_pixels(self) -> bool:
        return bool(self.shift or self.flip)

    @property
    def changes_sound(self) -> bool:
        return bool(self.noise_probability or self.telephone_probability)

    def noise_pool(self, utterances: list[Utterance]) -> NoisePool:
        """The training utterances as voices, with the recordings of `noise_folder`."""
        noises = noise_files(Path(self.noise_folder), "augment_conf.noise_folder") if self.noise_folder else []
        return NoisePool(utterances, noises, babble_voices=self.babble_voices)

    def apply(
        self,
        clip: Clip,
        utterance: Utterance,
        pool: NoisePool,
        rng: np.random.Generator,
        load_voice: SoundLoader = load_sound,
    ) -> Clip:
        if self.voice_change_probability and rng.random() < self.voice_change_probability:
            load_voice = partial(_load_changed_voice, load_voice, rng)
        for condition in self._draw_conditions(pool, rng):
            with suppress(NoNoise):  # a silent recording must not end a training that has run for hours
                clip = pool.draw(utterance, condition, int(rng.integers(2**62))).apply(clip, load_voice)
        if len(clip.lips):
            if self.changes_pixels:
                clip = move_crops(clip, self.shift, self.flip, rng)
            clip = add_gaps(clip, self.lost_frames, rng)
        return clip

    def _draw_conditions(self, pool: NoisePool, rng: np.random.Generator) -> list[Condition]:
        conditions = []
        if rng.random() < self.noise_probability:
            if pool.has_noises and rng.random() < _RECORDED_NOISE_SHARE:
                kind = "noise"
            else:
                kind = "overlap" if rng.random() < self.overlap_probability else "babble"
            snr = self.overlap_snr if kind == "overlap" and self.overlap_snr else self.snr
            conditions.append(Condition(kind, rng.uniform(min(snr), max(snr))))
        if rng.random() < self.telephone_probability:
            conditions.append(Condition("telephone"))
        return conditions


def _load_changed_voice(load_voice: SoundLoader, rng: np.random.Generator, file: str) -> np.ndarray:
    return changed_voice(load_voice(file), rng)
