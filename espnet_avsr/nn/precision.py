"""Running the matrix products and convolutions of a wav2vec2 encoder in bf16, for inference.

Residual sums and norms stay in float32, and so does the first convolution: samples need more than eight bits.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu, linear, scaled_dot_product_attention

from espnet_avsr.nn.frontends.wav2vec2 import WAV2VEC2_FAMILY

_FRAMES_IN_CACHE = 1024
_MAX_PLAIN_ATTENTION_FRAMES = 1500  # up to here two matrix products are faster than the CPU's flash attention


@torch.no_grad()
def cast_to_bf16(model: nn.Module) -> None:
    """The model must be on its device already, and cannot be moved, trained or saved afterwards."""
    modules: list[Any] = list(model.modules())
    for net in modules:
        if hasattr(net, "feature_extractor") and hasattr(net, "config") and net.config.model_type in WAV2VEC2_FAMILY:
            _cast_encoder(net)


def _cast_encoder(net: Any) -> None:
    layers, config = net.feature_extractor.conv_layers, net.config
    for layer in (*layers[1:], net.encoder.pos_conv_embed):
        layer.conv = _Convolution(layer.conv)
    if config.feat_extract_norm == "layer":
        for layer in layers:
            layer.layer_norm.register_forward_pre_hook(lambda _module, inputs: inputs[0].float())
    elif config.feat_extract_activation == "gelu":
        layers[0] = _FirstLayer(layers[0])
    net.feature_extractor.register_forward_hook(lambda _module, _inputs, output: output.float())
    for layer in net.encoder.layers:
        if config.model_type != "wavlm":  # its attention has a gated bias, and stays in float32
            layer.attention = _Attention(layer.attention)
        for name, dense in layer.feed_forward.named_children():
            if isinstance(dense, nn.Linear):
                setattr(layer.feed_forward, name, _Linear(dense.weight, dense.bias))


class _Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight, self._bias = weight.bfloat16(), None if bias is None else bias.bfloat16()

    def forward(self, values: Tensor) -> Tensor:
        return linear(values.bfloat16(), self._weight, self._bias)


class _Attention(nn.Module):
    """The frames' mean and the bias are left out of the keys, since what all keys share cancels in the softmax.

    wav2vec2-base's last keys share so much that their scores pass 10,000, where bf16 rounds to steps of 64.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self._heads = original.num_heads
        self.query = _Linear(original.q_proj.weight * original.scaling, original.q_proj.bias * original.scaling)
        self.key = _Linear(original.k_proj.weight, None)
        self.value, self.out = (_Linear(dense.weight, dense.bias) for dense in (original.v_proj, original.out_proj))

    def forward(self, frames: Tensor, attention_mask: Tensor | None = None, **_: Any) -> tuple[Tensor, None]:
        """`frames` is (B, T, D), and `attention_mask` (B, 1, T, T) is true where one may attend."""
        rounded = frames.bfloat16()
        parts = (self.query(rounded), self.key(frames - frames.mean(1, keepdim=True)), self.value(rounded))
        q, k, v = (part.unflatten(2, (self._heads, -1)).transpose(1, 2) for part in parts)
        if frames.is_cpu and frames.shape[1] <= _MAX_PLAIN_ATTENTION_FRAMES:
            scores = q @ k.mT
            if attention_mask is not None:
                scores.masked_fill_(~attention_mask, -torch.inf)
            attended = scores.softmax(3) @ v
        else:
            attended = scaled_dot_product_attention(q, k, v, attention_mask, scale=1.0)
        return self.out(attended.transpose(1, 2).flatten(2)), None


class _Convolution(nn.Module):
    """A 1-D convolution as a 2-D one with the channels last, since that layout has the fast kernels."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self._weight = original.weight[:, :, None].to(torch.bfloat16, memory_format=torch.channels_last)
        self._bias = None if original.bias is None else original.bias.bfloat16()
        self._shape = {"stride": (1, *original.stride), "padding": (0, *original.padding), "groups": original.groups}

    def forward(self, frames: Tensor) -> Tensor:
        """(B, channels, T) in and out."""
        row = frames[:, :, None].to(torch.bfloat16, memory_format=torch.channels_last)
        return conv2d(row, self._weight, self._bias, **self._shape)[:, :, 0]


class _FirstLayer(nn.Module):
    """A base model's group norm needs only the windows' mean and covariance, and so folds into the weights."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.conv, self.norm = original.conv, original.layer_norm

    def forward(self, samples: Tensor) -> Tensor:
        """(1, 1, N) to (1, channels, T)."""
        windows, weight = samples[0, 0].unfold(0, *self.conv.kernel_size, *self.conv.stride), self.conv.weight[:, 0]
        variance = ((weight @ windows.T.cov(correction=0)) * weight).sum(1)
        weight = weight * (self.norm.weight * (variance + self.norm.eps).rsqrt())[:, None]
        bias = self.norm.bias - weight @ windows.mean(0)
        frames = [gelu(linear(chunk, weight, bias).bfloat16()) for chunk in windows.split(_FRAMES_IN_CACHE)]
        return torch.cat(frames).T[None]
