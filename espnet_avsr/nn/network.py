"""What ESPnet's trainer and the recipe ask of the network of any trainable model."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import torch
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from espnet_avsr.nn.frontends.branch import AudioBranch, VideoBranch
from espnet_avsr.nn.pretrained import PretrainedNetwork


class Network(AbsESPnetModel):
    """`clips` in these methods are the tensors of `batch_clips`."""

    token_list: Sequence[str]
    token_layers: tuple[str, ...] = ()  # parts of the names of the weights that have a row for each token

    @abstractmethod
    def encode(self, *args: Any, **clips: Any) -> tuple[Tensor, Tensor]:
        """The encoder's output (B, T, D), and how many of its steps belong to each utterance (B,)."""

    @abstractmethod
    def forward(self, *args: Any, **batch: Any) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """ESPnet's loss, statistics and weight, for `clips` with `utt_id`, `text` (B, L) and `text_lengths` (B,)."""

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        """(B, T, tokens) for the output of `encode`, if the network has a CTC head."""
        raise NotImplementedError

    @property
    def measures(self) -> tuple[str, ...]:
        """The statistics of `forward` that `best_model_criterion` can name."""
        return ("loss",)

    @property
    def audio(self) -> AudioBranch | None:
        """The audio branch, if it has one whose frozen layers the recipe may cache."""
        return None

    @property
    def video(self) -> VideoBranch | None:
        """The branch that reads lip crops, if it has one."""
        return None

    @property
    def head_on_pretrained(self) -> nn.Linear | None:
        """The CTC head, if its input is the joined outputs of the pretrained networks and nothing else."""
        return None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def use_cpu_bf16(self) -> None:
        """Train in bf16 on a CPU, where ESPnet's `use_amp` does nothing. A network may ignore it."""

    def checkpoint_activations(self) -> None:
        """Save memory in training: keep only each large layer's input, and run the layer again in the backward pass."""
        for pretrained in self.pretrained_networks().values():
            layer_lists = [module for module in pretrained.modules() if isinstance(module, nn.ModuleList)]
            for layer in chain.from_iterable(layer_lists):
                if any(weight.requires_grad for weight in layer.parameters()):
                    layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
        if self.video:
            self.video.checkpoint_activations()

    def pretrained_networks(self) -> dict[str, PretrainedNetwork]:
        """By their names among the modules."""
        return {name: module for name, module in self.named_modules() if isinstance(module, PretrainedNetwork)}

    def collect_feats(self, **batch: Any) -> dict[str, Tensor]:
        raise NotImplementedError("features are normalised per utterance, so there are no statistics to collect")
