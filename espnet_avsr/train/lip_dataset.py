"""Training examples for adding lips to a recogniser: each utterance with noise, and the same without it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from espnet_avsr.augment.noise import mixture
from espnet_avsr.augment.voice import changed_voice
from espnet_avsr.io.digest import digest
from espnet_avsr.nn.batch import padded
from espnet_avsr.train.dataset import ClipDataset, Example, collate


@dataclass(frozen=True)
class LipExample:
    noisy: Example
    clean_speech: np.ndarray
    other_voice: np.ndarray  # as many samples of clean speech that is neither in this voice nor in step with the lips


class LipDataset(ClipDataset):
    """The valid set is augmented too, since lips add nothing to clean sound. It gets the same noise in every epoch."""

    def __init__(self, *arguments: Any, is_valid_set: bool, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._is_valid_set = is_valid_set

    def __getitem__(self, key: str) -> LipExample:  # type: ignore[override]
        clean, rng = self.clip(key).sound, self._random_generator(key)
        other_voice = mixture([changed_voice(clean, rng)], len(clean), rng)
        return LipExample(super().__getitem__(key), clean, other_voice)

    def _random_generator(self, key: str) -> np.random.Generator:
        if self._is_valid_set:
            return np.random.default_rng(int(digest("valid noise", key), 16))
        return super()._random_generator(key)


def collate_lip_examples(examples: Collection[LipExample]) -> tuple[Sequence[str], dict[str, torch.Tensor]]:
    keys, batch = collate([example.noisy for example in examples])
    batch["clean_speech"] = padded([example.clean_speech for example in examples])
    batch["other_voice"] = padded([example.other_voice for example in examples])
    return keys, batch
