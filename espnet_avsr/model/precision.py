"""Running a wav2vec2 tower in bf16, for inference."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear
from torch.nn.utils import parametrize

_FRAMES_IN_CACHE = 1024


def halve_towers(model: nn.Module) -> None:
    """The first convolution stays in float32, because samples need more than eight bits."""
    for net in list(model.modules()):
        if hasattr(getattr(net, "feature_extractor", None), "conv_layers"):
            _halve(net)


def _halve(net: Any) -> None:
    for module in list(net.modules()):
        if parametrize.is_parametrized(module, "weight"):  # else a weight norm is worked out on every call
            parametrize.remove_parametrizations(module, "weight")
    first, *others = net.feature_extractor.conv_layers
    for part in (*others, *(child for child in net.children() if child is not net.feature_extractor)):
        part.to(torch.bfloat16)
    net.register_forward_hook(_in_float32)
    if net.device.type == "cpu":
        net.set_attn_implementation("eager")  # two matrix products, which beat the CPU's flash attention in bf16
    if net.device.type == "cpu" and _BaseConvolutions.fits(net.config):
        net.feature_extractor = _BaseConvolutions(first, others)
    else:
        first.register_forward_hook(lambda _module, _input, output: output.bfloat16())


def _in_float32(_module: nn.Module, _input: Any, output: Any) -> None:
    output.last_hidden_state = output.last_hidden_state.float()


class _BaseConvolutions(nn.Module):
    """A base model's convolutions as matrix products over (frames, channels), which take half the time on a CPU."""

    @staticmethod
    def fits(config: Any) -> bool:
        plain = (
            config.feat_extract_norm == "group" and config.feat_extract_activation == "gelu" and not config.conv_bias
        )
        return plain and set(config.conv_stride[1:]) == {2} and set(config.conv_kernel[1:]) <= {2, 3}

    def __init__(self, first: Any, others: list[Any]) -> None:
        super().__init__()
        self.first = first
        # Each layer's weights for two neighbouring frames, and for the third if it has one.
        self._weights = [
            [part.flatten(1).contiguous() for part in layer.conv.weight.detach().transpose(1, 2).split(2, 1)]
            for layer in others
        ]

    def forward(self, samples: Tensor) -> Tensor:
        """(1, N) to (1, channels, frames)."""
        frames = self._first(samples[0])
        for pair, *third in self._weights:
            count = (len(frames) - 2 - len(third)) // 2 + 1
            sums = linear(frames[: 2 * count].view(count, -1), pair)
            frames = gelu(sums.addmm_(frames[2 : 2 * count + 1 : 2].contiguous(), third[0].T) if third else sums)
        return frames.T[None]

    def _first(self, samples: Tensor) -> Tensor:
        """Its group norm needs only the windows' mean and covariance, and so folds into the weights."""
        convolution, norm = self.first.conv, self.first.layer_norm
        windows, weight = samples.unfold(0, convolution.kernel_size[0], convolution.stride[0]), convolution.weight[:, 0]
        variance = ((weight @ windows.T.cov(correction=0)) * weight).sum(1)
        weight = weight * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
        bias = norm.bias - weight @ windows.mean(0)
        return torch.cat([gelu(linear(some, weight, bias).bfloat16()) for some in windows.split(_FRAMES_IN_CACHE)])
