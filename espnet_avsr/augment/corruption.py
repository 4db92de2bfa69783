"""Corrupting a test clip as it is loaded. The result depends on no model, so every system gets the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from espnet_avsr.augment.conditions import Condition
from espnet_avsr.augment.noise import add_noise, mixture, telephone
from espnet_avsr.augment.room import ROOMS, reverberated, simulated_response
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.sound import load_sound, read_sound
from espnet_avsr.media.source import FRAME_RATE

_VOICES = {"babble": 8, "overlap": 1}
_LOST_TOGETHER = FRAME_RATE // 5
_DRAWS = 20  # of a span of noise, until one is not silent


@dataclass(frozen=True)
class Corruption:
    """One condition of one utterance, with the files that were drawn for it."""

    condition: Condition
    seed: int
    files: tuple[str, ...] = ()

    def apply(self, clip: Clip) -> Clip:
        kind, level, rng = self.condition.kind, self.condition.level, np.random.default_rng(self.seed)
        if kind in ("covered", "lost"):
            return (
                (_covered if kind == "covered" else _with_lost_frames)(clip, level / 100, rng)
                if len(clip.lips)
                else clip
            )
        return replace(clip, sound=self._sound(clip.sound, rng)) if len(clip.sound) else clip

    def _sound(self, sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        kind, level = self.condition.kind, self.condition.level
        if kind == "telephone":
            return telephone(sound)
        if kind == "room":
            return reverberated(sound, simulated_response(level, int(rng.integers(ROOMS))))
        sounds = [(load_sound if kind in _VOICES else read_sound)(file) for file in self.files]
        if kind == "reverb" and sounds[0].any():
            return reverberated(sound, sounds[0])
        for _ in range(_DRAWS):
            if (noise := mixture(sounds, len(sound), rng)).any():
                return add_noise(sound, noise, level)
        raise UserError(f"{shown(Path(self.files[0]))} is silent, or nearly all of it is: remove it")


class Pool:
    """What corruptions draw on: held-out utterances for voices, and recordings of noise and of rooms."""

    def __init__(self, voices: Sequence[Utterance], noise: Sequence[Path], rooms: Sequence[Path], seed: int) -> None:
        voices = [voice for voice in voices if voice.source.sound]
        self._voices = np.array([voice.source.sound for voice in voices], object)
        self._speakers, self._ids = np.array([v.speaker for v in voices], str), np.array([v.id for v in voices], str)
        self._recordings, self._seed = {"noise": noise, "reverb": rooms}, seed

    def draw(self, utterance: Utterance, condition: Condition) -> Corruption:
        """The level is not in the seed, so that one noise is heard at every SNR."""
        seed = int(digest("test noise", self._seed, utterance.id, condition.kind), 16)
        rng, files = np.random.default_rng([seed, 0]), []
        if condition.kind in _VOICES:
            others = self._speakers != utterance.speaker
            if not len(voices := self._voices[others if others.any() else self._ids != utterance.id]):
                raise UserError(f"{condition.kind} needs another held-out utterance with sound than {utterance.id}")
            files = list(rng.choice(voices, _VOICES[condition.kind], replace=len(voices) < _VOICES[condition.kind]))
        elif recordings := self._recordings.get(condition.kind):
            files = [str(recordings[int(rng.integers(len(recordings)))])]
        return Corruption(condition, seed + 1, tuple(files))


def _covered(clip: Clip, share: float, rng: np.random.Generator) -> Clip:
    """A flat patch over the mouth for one stretch. The face still counts as seen, as it does behind a hand."""
    lips, frames, side = clip.lips.copy(), round(share * len(clip.lips)), clip.lips.shape[1]
    start = rng.integers(len(lips) - frames + 1)
    lips[start : start + frames, side // 4 : side - side // 4, side // 8 : side - side // 8] = rng.integers(60, 200)
    return replace(clip, lips=lips)


def _with_lost_frames(clip: Clip, share: float, rng: np.random.Generator) -> Clip:
    """Frames go in spans of 0.2 s."""
    turn = rng.permutation(-(-len(clip.face) // _LOST_TOGETHER)).repeat(_LOST_TOGETHER)[: len(clip.face)]
    face = clip.face.copy()
    face[np.argsort(turn, kind="stable")[: round(share * len(face))]] = False
    return replace(clip, face=face)
