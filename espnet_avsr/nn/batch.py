"""Clips as padded tensors, named as the model's arguments."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from espnet_avsr.media.clip import Clip


def batch_clips(clips: Sequence[Clip], device: torch.device | None = None) -> dict[str, Tensor]:
    batch = {
        "speech": padded([clip.sound for clip in clips]),
        "speech_lengths": torch.tensor([len(clip.sound) for clip in clips]),
        "video": padded([clip.lips for clip in clips]),
        "video_lengths": torch.tensor([len(clip.lips) for clip in clips]),
        "face": padded([clip.face for clip in clips]),
    }
    return {name: tensor.to(device) for name, tensor in batch.items()}


def padded(arrays: Sequence[np.ndarray], fill: int = 0) -> Tensor:
    """(B, T, ...) with T at least 1, so that a stream that is absent from a whole batch is still a masked stream."""
    longest = max(arrays, key=len)
    batch = np.full((len(arrays), max(len(longest), 1), *longest.shape[1:]), fill, longest.dtype)
    for row, array in zip(batch, arrays, strict=True):
        if len(array):
            row[: len(array)] = array
    return torch.from_numpy(batch)
