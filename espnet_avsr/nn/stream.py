"""A stream: the values, mask and rate that frontends and encoders pass on."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Stream:
    """`values` (B, T, ...) at `rate` steps a second. `mask` (B, T) is false for padding, absence and no face."""

    values: Tensor
    mask: Tensor
    rate: int

    def with_values(self, values: Tensor) -> "Stream":
        return replace(self, values=values)

    def hiding(self, hidden: Tensor) -> "Stream":
        """The stream with the steps masked where `hidden`, (B, T) or (B, 1), is true."""
        return replace(self, mask=self.mask & ~hidden)

    def lengths(self) -> Tensor:
        """(B,): how many steps each utterance has up to its last unmasked one; 0 if all are masked."""
        return (self.mask.flip(1).cumsum(1) > 0).sum(1)

    def zeroed(self) -> Tensor:
        """The values, with zeros at masked steps."""
        return self.values * self._broadcast(self.mask)

    def mirrored(self, margin: int) -> Tensor:
        """Input for a convolution, (B, T + 2 margin, ...): each utterance is continued by its mirror image.

        Padding with zeros would show where an utterance starts and ends. CTC then learns to emit the first and last
        words at those edges, far from where they are spoken.
        """
        batch, steps = self.mask.shape
        first = self.mask.int().argmax(1, keepdim=True)
        length = steps - self.mask.flip(1).int().argmax(1, keepdim=True) - first
        phase = (torch.arange(-margin, steps + margin, device=first.device) - first) % (2 * length)
        index = first + torch.minimum(phase, 2 * length - 1 - phase)
        index = index + steps * torch.arange(batch, device=first.device)[:, None]
        return self.zeroed().flatten(0, 1).index_select(0, index.flatten()).unflatten(0, (batch, -1))

    def mean(self) -> Tensor:
        """Each utterance's mean over its unmasked steps, (B, 1, ...)."""
        return self.zeroed().sum(1, keepdim=True) / self._broadcast(self.mask.sum(1, keepdim=True).clamp(min=1))

    def standardised(self, floor: float) -> "Stream":
        """Each utterance with zero mean over time and unit variance (eq. 1). `floor` limits the gain on silence."""
        centred = self.with_values(self.values - self.mean()).zeroed()
        power = self.with_values(centred.square().reshape(*self.mask.shape, -1).mean(2)).mean()
        scale = (power + floor**2).clamp(min=floor**2).rsqrt()  # ONNX's optimiser removes so small an addition
        return self.with_values(centred * self._broadcast(scale))

    def resampled(self, rate: int, steps: int) -> "Stream":
        """The first `steps` steps at another rate, each holding the value current at its time."""
        index = torch.arange(steps, device=self.mask.device) * self.rate // rate
        inside = index < self.mask.shape[1]
        index = index * inside
        return Stream(self.values.index_select(1, index), self.mask[:, index] & inside, rate)

    def _broadcast(self, per_step: Tensor) -> Tensor:
        return per_step.reshape(*per_step.shape, *[1] * (self.values.ndim - 2))


class FeatureSizes(int):
    """The frontend's output size: the sum over its streams for ESPnet's encoders, and `of_streams` for ours."""

    of_streams: dict[str, int]

    @classmethod
    def of(cls, of_streams: dict[str, int]) -> Self:
        sizes = cls(sum(of_streams.values()))
        sizes.of_streams = of_streams
        return sizes


def is_exporting() -> bool:
    """Whether a graph is being traced. It then gets one utterance with no padding, and cannot have loops."""
    return torch.compiler.is_exporting() or torch.jit.is_tracing()


def random_spans(batch: int, steps: int, share: float, span: int, device: torch.device) -> Tensor:
    """A mask (batch, steps) of spans of `span` steps, which would cover `share` of the steps if none overlapped."""
    starts = torch.rand(batch, 1, steps + span - 1, device=device) < share / span
    return torch.nn.functional.max_pool1d(starts.float(), span, 1)[:, 0] > 0


def length_mask(lengths: Tensor, steps: int) -> Tensor:
    """(B, steps), true for the first `lengths` steps of each row."""
    return torch.arange(steps, device=lengths.device) < lengths[:, None]
