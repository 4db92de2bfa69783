"""The usual lip reader of large audio-visual models: a stem over five frames, then ResNet-18 on each."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.nn.frontends.branch import VideoBranch
from espnet_avsr.nn.stream import Stream

_STEM_FRAMES = 5
_FRAMES_AT_ONCE = 256  # with activation checkpointing


class ResNetLipReader(VideoBranch):
    """Group norm takes the place of batch norm, which would count padding and frames without a face."""

    def __init__(self, image_size: int = 88, channels: tuple[int, ...] = (64, 128, 256, 512)) -> None:
        super().__init__()
        self.size = channels[-1]
        self.pixels = Pixels(image_size, grey=True)
        layers = [_convolution(_STEM_FRAMES, channels[0], 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
        for number, (before, after) in enumerate(pairwise([channels[0], *channels])):
            layers += [_Residual(before, after, 2 if number else 1), _Residual(after, after, 1)]
        self.image = nn.Sequential(*layers)
        self._recomputes = False

    def checkpoint_activations(self) -> None:
        self._recomputes = True

    def forward(self, lips: Stream) -> Stream:
        frames = lips.with_values(lips.values[..., 0].float()).standardised(floor=1.0).mirrored(_STEM_FRAMES // 2)
        stacked = torch.stack([frames[:, n : n + lips.mask.shape[1]] for n in range(_STEM_FRAMES)], dim=2)
        images = stacked.flatten(0, 1)
        if self._recomputes and self.training:
            groups = images.split(_FRAMES_AT_ONCE)
            values = torch.cat([checkpoint(self._vectors, group, use_reentrant=False) for group in groups])
        else:
            values = self._vectors(images)
        return lips.with_values(values.unflatten(0, lips.mask.shape))

    def _vectors(self, images: Tensor) -> Tensor:
        return self.image(images).mean((2, 3))


class _Residual(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(_convolution(before, after, 3, stride), nn.ReLU(), _convolution(after, after, 3, 1))
        self.shortcut = _convolution(before, after, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        return (self.path(images) + self.shortcut(images)).relu()


def _convolution(before: int, after: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False), nn.GroupNorm(1, after))
