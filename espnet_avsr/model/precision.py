"""Running a wav2vec2 tower in bf16."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrize


def halve_towers(model: nn.Module) -> None:
    """For inference. The first convolution stays in float32, because samples need more than eight bits."""
    for net in model.modules():
        if hasattr(getattr(net, "feature_extractor", None), "conv_layers"):
            _halve(net)


def _halve(net: Any) -> None:
    for module in net.modules():
        if parametrize.is_parametrized(module, "weight"):  # else a weight norm is worked out on every call
            parametrize.remove_parametrizations(module, "weight")
    first, *others = net.feature_extractor.conv_layers
    for part in (*others, *(child for child in net.children() if child is not net.feature_extractor)):
        part.to(torch.bfloat16)
    first.register_forward_hook(lambda _module, _input, output: output.bfloat16())
    net.register_forward_hook(_in_float32)


def _in_float32(_module: nn.Module, _input: Any, output: Any) -> None:
    output.last_hidden_state = output.last_hidden_state.float()
