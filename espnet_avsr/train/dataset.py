"""Training clips for ESPnet's batch iterator."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from espnet2.train.dataset import AbsDataset

from espnet_avsr.augment.training import Augmentation
from espnet_avsr.corpus.clip_names import original
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import Clip, load
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.sound import load_sound
from espnet_avsr.media.source import Source
from espnet_avsr.nn.batch import batch_clips, padded
from espnet_avsr.train.feature_cache import load_features

type Example = tuple[str, tuple[Clip, np.ndarray]]  # the utterance's id, its clip and its token ids


class ClipDataset(AbsDataset):
    """Reads the tables that stage 10 leaves in `folder`. Keeps up to `memory` bytes of decoded clips."""

    def __init__(
        self,
        folder: Path,
        pixels: Pixels | None,
        features: Path | None,
        augmentation: Augmentation | None,
        memory: float,
        audio_features: Path | None = None,
    ) -> None:
        self._utterances = _read_utterances(folder)
        self._token_ids = read_table(folder / "token_int")
        self._pixels = pixels
        self._features = features
        self._audio_features = audio_features
        self._augmentation = augmentation
        self._noise_pool = augmentation.noise_pool(list(self._utterances.values())) if augmentation else None
        self._cached_clips: dict[str, Clip] = {}
        self._cached_sounds: dict[str | None, np.ndarray] = {}  # the sounds of those clips, by file
        self._free_bytes = memory
        self._rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0

    def has_name(self, name: str) -> bool:
        return name in self.names()

    def names(self) -> tuple[str, ...]:
        return "speech", "video", "text"

    def __getitem__(self, key: str) -> Example:
        clip = self.clip(key)
        if self._augmentation and self._noise_pool:
            rng = self._random_generator(key)
            clip = self._augmentation.apply(clip, self._utterances[key], self._noise_pool, rng, self._load_voice)
        return key, (clip, np.array(self._token_ids[key].split(), np.int64))

    def clip(self, key: str) -> Clip:
        """The clip without augmentation. With a feature cache, features take the place of crops or sound."""
        if key in self._cached_clips:
            return self._cached_clips[key]
        source = self._utterances[key].source
        clip = load(source, not self._audio_features, None if self._features else self._pixels)
        if self._features and source.picture:
            features, face = load_features(self._features, source.picture)
            clip = replace(clip, lips=features, face=face)
        if self._audio_features and source.sound:
            clip = replace(clip, sound=load_features(self._audio_features, source.sound)[0])
        size = clip.sound.nbytes + clip.lips.nbytes
        if size <= self._free_bytes:
            self._free_bytes -= size
            self._cached_clips[key] = clip
            self._cached_sounds[source.sound] = clip.sound
        return clip

    def _random_generator(self, key: str) -> np.random.Generator:
        """ESPnet seeds numpy for each epoch and worker, alike on all ranks, so a resumed run draws the same numbers."""
        return np.random.default_rng([np.random.randint(2**31), self._rank])

    def _load_voice(self, file: str) -> np.ndarray:
        return self._cached_sounds[file] if file in self._cached_sounds else load_sound(file)


def collate(examples: Collection[Example]) -> tuple[Sequence[str], dict[str, torch.Tensor]]:
    texts = [text for _, (_, text) in examples]
    batch = batch_clips([clip for _, (clip, _) in examples])
    batch |= {"text": padded(texts, fill=-1), "text_lengths": torch.tensor([len(text) for text in texts])}
    return [key for key, _ in examples], batch


def _read_utterances(folder: Path) -> dict[str, Utterance]:
    """A copy at another speed gets its original's id and speaker, so that it is not taken for another voice."""
    sounds = read_table(folder / "wav.scp")
    pictures = read_table(folder / "video.scp")
    return {
        key: Utterance(original(key), original(speaker), "", Source(sounds.get(key), pictures.get(key)))
        for key, speaker in read_table(folder / "utt2spk").items()
    }
