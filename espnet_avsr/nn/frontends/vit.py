"""The paper's video branch: a pretrained Vision Transformer on each lip crop."""

import json
from typing import Literal

import torch
from torch import Tensor

from espnet_avsr.io.digest import digest
from espnet_avsr.io.hub import find_file
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.nn.frontends.branch import VideoBranch
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.nn.stream import Stream, is_exporting

_FRAMES_AT_ONCE = 32


class Vit(VideoBranch):
    """A vector for each frame: the class token, or the mean of the patches. `frozen_layers` None freezes all."""

    def __init__(
        self,
        name: str,
        frozen_layers: int | None = None,
        image_size: int = 224,
        pooling: Literal["class", "mean"] = "class",
    ) -> None:
        super().__init__()
        self.tower = PretrainedNetwork.load(name, "video", ["vit"], add_pooling_layer=False)
        net = self.tower.net
        self.tower.freeze([net.embeddings] if frozen_layers else [], net.layers, frozen_layers)
        self.size = net.config.hidden_size
        self.pixels = Pixels(image_size)
        self._pooling = pooling
        self._mean, self._std = _pixel_statistics(name)

    def cache_key(self) -> str | None:
        if self.tower.wholly_frozen and self.tower.frozen_as_published:
            return digest(self.tower.digest.hex(), self.pixels.size, self._pooling, self._mean, self._std)
        return None

    def forward(self, lips: Stream) -> Stream:
        if is_exporting():  # a graph cannot leave out the frames without a face
            return lips.with_values(self._vectors(lips.values[0])[None])
        values = torch.zeros(*lips.mask.shape, self.size, device=lips.mask.device)
        frames = lips.values[lips.mask]
        if len(frames):
            values[lips.mask] = torch.cat([self._vectors(some) for some in frames.split(_FRAMES_AT_ONCE)]).float()
        return lips.with_values(values)

    def _vectors(self, frames: Tensor) -> Tensor:
        images = frames / 255
        images = (images - images.new_tensor(self._mean)) / images.new_tensor(self._std)
        tokens = self.tower.net(images.permute(0, 3, 1, 2), interpolate_pos_encoding=True).last_hidden_state
        return tokens[:, 0].clone() if self._pooling == "class" else tokens[:, 1:].mean(1)


def _pixel_statistics(name: str) -> tuple[list[float], list[float]]:
    """The mean and standard deviation that the model was trained with; ViT's own if it names none."""
    file = find_file(name, "preprocessor_config.json")
    settings = json.loads(file.read_bytes()) if file else {}
    return settings.get("image_mean", [0.5] * 3), settings.get("image_std", [0.5] * 3)
