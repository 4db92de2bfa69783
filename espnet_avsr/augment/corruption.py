"""The noise pipeline of training and of test sets: a `NoisePool` draws a `Corruption`, which is applied to a clip."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from espnet_avsr.augment.conditions import Condition
from espnet_avsr.augment.noise import add_noise, mixture, telephone
from espnet_avsr.augment.picture import cover_mouth, lose_frames
from espnet_avsr.augment.room import SIMULATED_ROOMS, reverberated, simulated_response
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.sound import load_sound, read_sound

SPEECH_KINDS = ("babble", "overlap")  # the kinds whose noise is made of other utterances
TEST_BABBLE_VOICES = 8
_ATTEMPTS_TO_FIND_SOUND = 20  # a recording of noise may have long silent spans

type SoundLoader = Callable[[str], np.ndarray]


class NoNoise(UserError):
    """There is nothing to add: no other utterance, or only silence."""


@dataclass(frozen=True)
class Corruption:
    """One condition for one utterance, with the files that were drawn for it. It always gives the same result."""

    condition: Condition
    seed: int
    files: tuple[str, ...] = ()

    def apply(self, clip: Clip, load_voice: SoundLoader = load_sound) -> Clip:
        """`load_voice` reads a stored utterance. Training passes one that keeps them in memory."""
        rng = np.random.default_rng(self.seed)
        if self.condition.kind in ("covered", "lost"):
            change = cover_mouth if self.condition.kind == "covered" else lose_frames
            return change(clip, self.condition.level / 100, rng) if len(clip.lips) else clip
        return replace(clip, sound=self._corrupt_sound(clip.sound, load_voice, rng)) if len(clip.sound) else clip

    def _corrupt_sound(self, sound: np.ndarray, load_voice: SoundLoader, rng: np.random.Generator) -> np.ndarray:
        kind = self.condition.kind
        if kind == "telephone":
            return telephone(sound)
        if kind == "room":
            return reverberated(sound, simulated_response(self.condition.level, int(rng.integers(SIMULATED_ROOMS))))
        sources = [load_voice(file) if kind in SPEECH_KINDS else read_sound(file) for file in self.files]
        if kind == "reverb" and sources[0].any():
            return reverberated(sound, sources[0])
        for _ in range(_ATTEMPTS_TO_FIND_SOUND):
            noise = mixture(sources, len(sound), rng)
            if noise.any():
                return add_noise(sound, noise, self.condition.level)
        raise NoNoise(f"{shown(Path(self.files[0]))} is silent, or nearly all of it is: remove it")


class NoisePool:
    """What corruptions are drawn from: stored utterances as voices, recordings of noise, and impulse responses."""

    def __init__(
        self,
        utterances: Sequence[Utterance],
        noises: Sequence[Path] = (),
        impulse_responses: Sequence[Path] = (),
        babble_voices: int = TEST_BABBLE_VOICES,
    ) -> None:
        voices = [utterance for utterance in utterances if utterance.source.sound]
        self._voice_files = np.array([voice.source.sound for voice in voices], object)
        self._voice_ids = np.array([voice.id for voice in voices], str)
        # Numbers, because comparing a large corpus's speaker names for every training example is slow.
        self._speaker_numbers = {name: number for number, name in enumerate({voice.speaker for voice in voices})}
        self._voice_speakers = np.array([self._speaker_numbers[voice.speaker] for voice in voices], int)
        self._recordings = {"noise": noises, "reverb": impulse_responses}
        self._voice_counts = {"babble": babble_voices, "overlap": 1}

    @property
    def has_noises(self) -> bool:
        return bool(self._recordings["noise"])

    def draw(self, utterance: Utterance, condition: Condition, seed: int) -> Corruption:
        rng = np.random.default_rng([seed, 0])
        files: list[str] = []
        if condition.kind in SPEECH_KINDS:
            voices = self._other_voices(utterance)
            if not len(voices):
                raise NoNoise(f"{condition.kind} needs another held-out utterance with sound than {utterance.id}")
            count = self._voice_counts[condition.kind]
            files = list(rng.choice(voices, count, replace=len(voices) < count))
        elif recordings := self._recordings.get(condition.kind):
            files = [str(recordings[int(rng.integers(len(recordings)))])]
        return Corruption(condition, seed + 1, tuple(files))

    def draw_for_test(self, utterance: Utterance, condition: Condition, noise_seed: int) -> Corruption:
        """The same for every model. The level is not part of the seed, so every SNR gets the same noise."""
        return self.draw(utterance, condition, int(digest("test noise", noise_seed, utterance.id, condition.kind), 16))

    def _other_voices(self, utterance: Utterance) -> np.ndarray:
        """The files of other speakers. If there are none, those of this speaker's other utterances."""
        others = self._voice_speakers != self._speaker_numbers.get(utterance.speaker, -1)
        return self._voice_files[others if others.any() else self._voice_ids != utterance.id]
