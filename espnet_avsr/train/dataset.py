"""Training clips for ESPnet's batch iterator."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from espnet2.train.dataset import AbsDataset

from espnet_avsr.augment.noise import noise_files
from espnet_avsr.augment.training import Augmentation
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import Clip, load
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import Source
from espnet_avsr.nn.batch import batch_clips, padded
from espnet_avsr.train.feature_cache import load_features

type Example = tuple[str, tuple[Clip, np.ndarray]]


class ClipDataset(AbsDataset):
    """Reads the tables that stage 10 leaves in `folder`. Up to `memory` bytes of decoded clips are kept."""

    def __init__(
        self,
        folder: Path,
        pixels: Pixels | None,
        features: Path | None,
        augmentation: Augmentation | None,
        memory: float,
    ) -> None:
        self._sounds, self._lips = read_table(folder / "wav.scp"), read_table(folder / "video.scp")
        self._tokens, self._speakers = read_table(folder / "token_int"), read_table(folder / "utt2spk")
        self._pixels, self._features, self._augmentation = pixels, features, augmentation
        self._kept: dict[str, Clip] = {}
        self._room = memory
        self._voices = list(self._sounds)
        self._voice_speakers = np.unique([self._speakers[key] for key in self._voices], return_inverse=True)[1]
        self._speaker_of = dict(zip(self._voices, self._voice_speakers, strict=True))
        noise_folder = augmentation and augmentation.noise_folder
        self._recordings = noise_files(Path(noise_folder), "augment_conf.noise_folder") if noise_folder else []

    def has_name(self, name: str) -> bool:
        return name in self.names()

    def names(self) -> tuple[str, ...]:
        return "speech", "video", "text"

    def __getitem__(self, key: str) -> Example:
        clip = self.clip(key)
        if augmentation := self._augmentation:
            # ESPnet seeds numpy for each epoch and worker, so a resumed run draws the same numbers.
            rng = np.random.default_rng(np.random.randint(2**31))
            clip = augmentation.apply(clip, lambda: self._noises(key, augmentation.babble_voices, rng), rng)
        return key, (clip, np.array(self._tokens[key].split(), np.int64))

    def clip(self, key: str) -> Clip:
        if key in self._kept:
            return self._kept[key]
        source = Source(self._sounds.get(key), self._lips.get(key))
        clip = load(source, True, None if self._features else self._pixels)
        if self._features and source.picture:
            features, face = load_features(self._features, source.picture)
            clip = replace(clip, lips=features, face=face)
        if (size := clip.sound.nbytes + clip.lips.nbytes) <= self._room:
            self._kept[key], self._room = clip, self._room - size
        return clip

    def _noises(self, key: str, voices: int, rng: np.random.Generator) -> list[np.ndarray]:
        """A recording of noise, or utterances for babble: other speakers' where there are any."""
        if self._recordings and rng.random() < 0.5:
            return [read_sound(str(self._recordings[rng.integers(len(self._recordings))]))]
        others = np.flatnonzero(self._voice_speakers != self._speaker_of[key])
        keys = [self._voices[i] for i in rng.choice(others if len(others) else len(self._voices), voices)]
        return [self._voice(other) for other in keys if other != key]

    def _voice(self, key: str) -> np.ndarray:
        return (self._kept.get(key) or load(Source(self._sounds[key], None), True, None)).sound


def collate(examples: Collection[Example]) -> tuple[Sequence[str], dict[str, torch.Tensor]]:
    texts = [text for _, (_, text) in examples]
    batch = batch_clips([clip for _, (clip, _) in examples])
    batch |= {"text": padded(texts, fill=-1), "text_lengths": torch.tensor([len(text) for text in texts])}
    return [key for key, _ in examples], batch
