"""The lip reader of auto_avsr (Ma et al., 2023) as a video branch: a 3-D convolution, ResNet-18 and a Conformer."""

from pathlib import Path
from typing import Self

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.nn.espnet_parts import espnet_encoders
from espnet_avsr.nn.frontends.branch import VideoBranch
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.nn.stream import Stream, is_exporting

_CROP_PIXELS = 96
_MARGIN_PIXELS = 4  # it reads the central 88
_GREY_MEAN = 0.421
_GREY_STD = 0.165
_TRUNK_CHANNELS = (64, 128, 256, 512)
_HEAD_SIZE = 64
_WEIGHTS = "model.safetensors"  # in a folder that `save_pretrained` wrote


class AutoAvsr(VideoBranch):
    """`name` is one of its `vsr_*.pth` files.

    The ResNet is always frozen, and so are the lowest `frozen_layers` Conformer layers; None freezes all.
    """

    def __init__(self, name: str, frozen_layers: int | None = None) -> None:
        super().__init__()
        net = AutoAvsrNetwork.load(Path(name, _WEIGHTS) if Path(name).is_dir() else Path(name))
        self.tower = PretrainedNetwork(name, "video", net)
        self.tower.freeze([net.frontend], net.encoder.encoders, frozen_layers)
        self.size = net.proj_encoder.out_features
        self.pixels = Pixels(_CROP_PIXELS, grey=True)

    def cache_key(self) -> str | None:
        if self.tower.wholly_frozen and self.tower.frozen_as_published:
            return digest("auto_avsr", self.tower.digest.hex())
        return None

    def forward(self, lips: Stream) -> Stream:
        centre = slice(_MARGIN_PIXELS, _CROP_PIXELS - _MARGIN_PIXELS)
        frames = lips.with_values((lips.values[:, :, centre, centre, 0] / 255 - _GREY_MEAN) / _GREY_STD).zeroed()
        if is_exporting():
            return lips.with_values(self.tower.net(frames))
        # One utterance at a time, since the convolutions over time would read the padding.
        values = frames.new_zeros(*lips.mask.shape, self.size)
        for row, length in enumerate(lips.lengths().tolist()):
            if length:
                values[row, :length] = self.tower.net(frames[None, row, :length])[0]
        return lips.with_values(values)


class AutoAvsrNetwork(nn.Module):
    """Its modules have the names that auto_avsr's checkpoints use."""

    def __init__(self, size: int, linear_units: int, layers: int, kernel: int) -> None:
        super().__init__()
        self.frontend = _Frontend()
        self.proj_encoder = nn.Linear(_TRUNK_CHANNELS[-1], size)
        self.encoder = espnet_encoders()["conformer"](
            input_size=size,
            output_size=size,
            attention_heads=size // _HEAD_SIZE,
            linear_units=linear_units,
            num_blocks=layers,
            input_layer=None,
            macaron_style=True,
            rel_pos_type="latest",
            cnn_module_kernel=kernel,
        )
        for layer in self.encoder.encoders:  # ESPnet has Swish here too, where auto_avsr has it in the convolution only
            layer.feed_forward.activation = layer.feed_forward_macaron.activation = nn.ReLU()

    @classmethod
    def load(cls, file: Path) -> Self:
        """The sizes come from the weights' shapes. The checkpoint's decoder and CTC head are not used."""
        if not file.is_file():
            raise UserError(f"config key frontend_conf.video.name: {shown(file)} does not exist; give a vsr_*.pth file")
        weights = {
            key.replace("pointwise_cov", "pointwise_conv"): value
            for key, value in read_checkpoint(file).items()
            if not key.startswith(("decoder.", "ctc."))
        }
        try:
            linear_units, size = weights["encoder.encoders.0.feed_forward.w_1.weight"].shape
            kernel = weights["encoder.encoders.0.conv_module.depthwise_conv.weight"].shape[2]
            net = cls(size, linear_units, sum(key.endswith("norm_final.weight") for key in weights), kernel)
            net.load_state_dict(weights)
        except (KeyError, RuntimeError):
            raise UserError(
                f"{shown(file)} is not a lip reader of auto_avsr: give one of its vsr_*.pth files"
            ) from None
        return net.eval()

    def save_pretrained(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file({key: value.contiguous() for key, value in self.state_dict().items()}, folder / _WEIGHTS)

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its pretrained statistics, since one utterance is too little to estimate them."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
                module.eval()
        return self

    def forward(self, frames: Tensor) -> Tensor:
        """Normalised crops (1, T, 88, 88) to features (1, T, size)."""
        values = self.proj_encoder(self.frontend(frames))
        return self.encoder(values, torch.ones_like(values[:, :, 0], dtype=torch.long).sum(1))[0]


class _Frontend(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first = _TRUNK_CHANNELS[0]
        self.frontend3D = nn.Sequential(
            nn.Conv3d(1, first, (5, 7, 7), (1, 2, 2), (2, 3, 3), bias=False),
            nn.BatchNorm3d(first),
            nn.SiLU(),
            nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
        )
        self.trunk = nn.Sequential()
        for number, (before, after) in enumerate(zip((first, *_TRUNK_CHANNELS), _TRUNK_CHANNELS, strict=False), 1):
            self.trunk.add_module(f"layer{number}", nn.Sequential(_Block(before, after), _Block(after, after)))

    def forward(self, frames: Tensor) -> Tensor:
        """(1, T, 88, 88) to (1, T, 512)."""
        images = self.frontend3D(frames[:, None])[0].transpose(0, 1)
        return self.trunk(images).mean((2, 3))[None]


class _Block(nn.Module):
    """ResNet's basic block. One that adds channels also halves the image's side."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = 1 if before == after else 2
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after))

    def forward(self, images: Tensor) -> Tensor:
        update = self.bn2(self.conv2(nn.functional.silu(self.bn1(self.conv1(images)))))
        return nn.functional.silu(update + self.downsample(images))
