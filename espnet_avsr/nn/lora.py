"""Tuning pretrained networks by LoRA (Hu et al., 2022), through peft."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import nn

from espnet_avsr.io.errors import UserError
from espnet_avsr.nn.network import Network
from espnet_avsr.nn.pretrained import PretrainedNetwork


@dataclass(frozen=True)
class Lora:
    """The keys of `lora_conf`. Each update is scaled by `alpha` over `rank`."""

    rank: int = 32
    alpha: int = 64

    def __post_init__(self) -> None:
        if self.rank < 1:
            raise ValueError("rank must be at least 1")

    def add_to(self, network: Network) -> dict[PretrainedNetwork, Any]:
        """Freeze the pretrained networks, and give low-rank updates to the linear layers that would have been trained.

        Returns peft's model of each network that was changed.
        """
        from peft import LoraConfig, LoraModel

        changed = {}
        for pretrained in network.pretrained_networks().values():
            if layers := _trained_linear_layers(pretrained.net):
                config = LoraConfig(r=self.rank, lora_alpha=self.alpha, target_modules=layers)
                changed[pretrained] = LoraModel(pretrained.net, config, "default")  # it changes the network in place
                pretrained.omit_frozen_weights()
        if not changed:
            raise UserError("config key lora_conf has no effect: this model trains no pretrained network")
        return changed

    @contextmanager
    def merging_into(self, network: Network) -> Iterator[None]:
        """A checkpoint with the updates can be loaded inside the block. After it they are part of the weights."""
        changed = self.add_to(network)
        yield
        for pretrained, with_updates in changed.items():
            with_updates.merge_and_unload()
            pretrained.requires_grad_(True)
            pretrained.omit_frozen_weights()


def _trained_linear_layers(net: nn.Module) -> list[str]:
    """Those of its Transformer blocks."""
    return [
        name
        for name, module in net.named_modules()
        if isinstance(module, nn.Linear) and module.weight.requires_grad and "layers" in name.split(".")
    ]
