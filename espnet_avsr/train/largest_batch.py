"""Trying the largest batch before the first epoch, so that a lack of memory shows in a minute and not in hours."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from espnet2.torch_utils.device_funcs import to_device

from espnet_avsr.io.tables import read_table

_OPTIMIZER_COPIES = 2  # Adam keeps two moments of each weight


def largest_batch(batches: Sequence[Sequence[str]], lengths: Mapping[str, int]) -> Sequence[str]:
    """The batch that is largest with its padding."""
    return max(batches, key=lambda keys: len(keys) * max(lengths[key] for key in keys))


def try_largest_batch(model: torch.nn.Module, iterator_factory: Any, shape_file: Path, use_amp: bool) -> None:
    """One forward and backward pass, which leaves the model as it was."""
    lengths = {key: int(length) for key, length in read_table(shape_file).items()}
    examples = [iterator_factory.dataset[key] for key in largest_batch(list(iterator_factory.sampler), lengths)]
    keys, batch = iterator_factory.collate_fn(examples)
    device = next(model.parameters()).device
    buffers = [buffer.clone() for buffer in model.buffers()]  # batch norm updates its statistics
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer_memory = [torch.empty_like(weight) for weight in trained * _OPTIMIZER_COPIES]

    model.train()
    with torch.autocast(device.type, torch.bfloat16, enabled=use_amp):
        loss = model(**to_device(batch, device), utt_id=keys)[0]
    if loss.requires_grad:
        loss.sum().backward()

    del optimizer_memory
    model.zero_grad()
    for buffer, before in zip(model.buffers(), buffers, strict=True):
        buffer.copy_(before)
