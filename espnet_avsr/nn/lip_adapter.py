"""The lip adapter: small layers that correct a frozen encoder's hidden states, frame by frame, from the lips."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.frontends.temporal_convolutions import TemporalConvolutions
from espnet_avsr.nn.stream import Stream


class LipAdapter(nn.Module):
    """One correction for each encoder layer in `widths`, which lists the sizes of their hidden states."""

    def __init__(
        self, lip_size: int, widths: Sequence[int], size: int = 192, blocks: int = 2, dropout_rate: float = 0.1
    ) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(dropout_rate), nn.Linear(lip_size, size))
        self.context = TemporalConvolutions(size, blocks, dropout_rate)
        self.corrections = nn.ModuleList(_Correction(width, size) for width in widths)

    @contextmanager
    def attached(self, layers: Sequence[nn.Module], lips: Stream, weight: Tensor) -> Iterator[None]:
        """Inside the block, the input of each of `layers` is corrected.

        `lips` holds a lip reader's features. `weight` (B, T), at their rate, scales the correction of each frame.
        Where it is zero, or there is no face, exactly nothing is added.
        """
        features = self.context(lips.with_values(self.project(lips.values)))
        with ExitStack() as hooks:
            for layer, correction in zip(layers, self.corrections, strict=True):
                correct = partial(_corrected_input, correction, features, lips.with_values(weight))
                hooks.enter_context(layer.register_forward_pre_hook(correct))
            yield


class _Correction(nn.Module):
    """Scales and shifts each hidden value. The scale removes noise, which a narrow layer could not subtract."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Sequential(nn.Linear(width + size, size), nn.GELU())
        self.out = nn.Linear(size, 2 * width)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, hidden: Tensor, lips: Tensor) -> Tensor:
        scale, shift = self.out(self.mix(torch.cat([self.norm(hidden), lips], 2))).chunk(2, 2)
        return hidden * scale.tanh() + shift


def _corrected_input(
    correction: nn.Module, lips: Stream, weight: Stream, _layer: nn.Module, inputs: tuple[Any, ...]
) -> tuple[Any, ...]:
    hidden, *others = inputs
    steps = hidden.shape[1]
    change = correction(hidden.float(), lips.resampled(ENCODER_RATE, steps).values)
    change = change * weight.resampled(ENCODER_RATE, steps).zeroed()[:, :, None]
    return hidden + change.to(hidden.dtype), *others
