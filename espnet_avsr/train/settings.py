"""What the recipe decides about a training run, beside the user's config."""

import argparse
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from espnet_avsr.media.crop_file import Pixels


@dataclass(frozen=True)
class TaskSettings:
    """ESPnet passes these on to `AvsrTask` in its arguments, and writes those as YAML, so paths are strings."""

    pixels: Pixels | None = None  # the form in which the network takes lip crops
    video_features: str | None = None  # the folder of cached features that take the place of the crops
    audio_features: str | None = None  # the same for the sound
    cpu_bf16: bool = False
    pretrained_model: str | None = None  # a pack or an experiment folder to start from
    init_sources: list[str] = field(default_factory=list)  # the config's init_param, which we load ourselves
    pretrained_weights: str | None = None  # the weights after the latest round of pretraining
    masked_prediction: dict[str, Any] | None = None  # in pretraining, the arguments of `MaskedPrediction`

    @classmethod
    def of(cls, args: argparse.Namespace) -> Self:
        values = {each.name: getattr(args, each.name) for each in fields(cls)}
        values["pixels"] = Pixels(**args.pixels) if args.pixels else None
        return cls(**values)

    def added_to(self, args: argparse.Namespace) -> argparse.Namespace:
        """A copy of `args` that carries these settings."""
        return argparse.Namespace(**vars(args) | asdict(self))
