"""Branches that train from scratch, on a laptop."""

from itertools import pairwise

import torch
from torch import nn
from torchaudio.transforms import MelSpectrogram

from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.source import ENCODER_RATE, SAMPLE_RATE
from espnet_avsr.nn.frontends.branch import AudioBranch, VideoBranch
from espnet_avsr.nn.frontends.temporal_convolutions import TemporalConvolutions
from espnet_avsr.nn.stream import Stream

_HOP = SAMPLE_RATE // (2 * ENCODER_RATE)


class LogMel(AudioBranch):
    """Log-mel features at 100 frames a second, then convolutions at 50."""

    def __init__(self, n_mels: int = 40, size: int = 128, blocks: int = 2, dropout_rate: float = 0.1) -> None:
        super().__init__()
        self.size = size
        # Zeros beyond the ends, as in a padded batch.
        self.mel = MelSpectrogram(SAMPLE_RATE, 512, 400, _HOP, n_mels=n_mels, pad_mode="constant")
        self.subsample = nn.Conv1d(n_mels, size, 5, stride=2)
        self.context = TemporalConvolutions(size, blocks, dropout_rate)

    def features(self, sound: Stream) -> Stream:
        mask = sound.mask[:, ::_HOP]
        with torch.autocast(mask.device.type, enabled=False):
            # Without the floor, digital silence would dominate the variance.
            mel = (self.mel(sound.values) + 1e-2).log().transpose(1, 2)[:, : mask.shape[1]]
        return Stream(mel, mask, 2 * ENCODER_RATE).standardised(floor=1e-3)

    def forward(self, features: Stream) -> Stream:
        values = self.subsample(features.mirrored(2).transpose(1, 2)).transpose(1, 2).relu()
        return self.context(Stream(values, features.mask[:, ::2], ENCODER_RATE))


class ConvLipReader(VideoBranch):
    """Convolutions over each grey crop and its two neighbours, then over time.

    The utterance's mean crop is subtracted first. That keeps the movement, and removes most of the face's appearance.
    """

    def __init__(
        self,
        image_size: int = 48,
        channels: tuple[int, ...] = (16, 32, 64),
        size: int = 128,
        blocks: int = 3,
        dropout_rate: float = 0.1,
    ) -> None:
        super().__init__()
        self.size = size
        self.pixels = Pixels(image_size, grey=True)
        self._rows = slice(image_size // 6, image_size - image_size // 6)  # without the nose and the chin
        layers: list[nn.Module] = []
        for before, after in pairwise([3, *channels]):
            kernel = 3 if layers else 5
            layers += [nn.Conv2d(before, after, kernel, 2, kernel // 2), nn.GroupNorm(1, after), nn.ReLU(inplace=True)]
        # The last ReLU follows the flattening, where its gradient has the same memory layout as its output.
        self.image = nn.Sequential(*layers[:-1], nn.Flatten(), nn.ReLU())
        width = self.image(torch.zeros(1, 3, image_size, image_size)[:, :, self._rows]).shape[1]
        self.project = nn.Linear(width, size)
        self.context = TemporalConvolutions(size, blocks, dropout_rate)

    def forward(self, lips: Stream) -> Stream:
        movement = lips.with_values(lips.values[:, :, self._rows, :, 0].float()).standardised(floor=1.0)
        frames = movement.mirrored(1)
        triples = torch.stack([frames[:, :-2], frames[:, 1:-1], frames[:, 2:]], dim=4)
        values = self.project(self.image(triples.flatten(0, 1).permute(0, 3, 1, 2)))
        return self.context(lips.with_values(values.unflatten(0, lips.mask.shape)))
