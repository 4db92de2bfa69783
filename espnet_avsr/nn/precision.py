"""Running a wav2vec2 tower's matrix products and convolutions in bf16, for inference.

Residual sums and norms stay in float32, and so does the first convolution: samples need more than eight bits.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu, linear, scaled_dot_product_attention

from espnet_avsr.nn.frontends.pretrained_branches import WAV2VEC2_FAMILY

_FRAMES_IN_CACHE = 1024
_PLAIN_ATTENTION = 1500  # frames; up to here two matrix products beat the CPU's flash attention, and fit in memory


@torch.no_grad()
def cast_to_bf16(model: nn.Module) -> None:
    """The model must be on its device already, and cannot be moved, trained or saved afterwards."""
    modules: list[Any] = list(model.modules())
    for net in modules:
        if hasattr(net, "feature_extractor") and hasattr(net, "config") and net.config.model_type in WAV2VEC2_FAMILY:
            _halve(net)


def _halve(net: Any) -> None:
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
    """On a CPU the weight is packed once. Torch would pack it on every call, which takes a quarter of the time."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight, self._bias = weight.bfloat16(), None if bias is None else bias.bfloat16()
        if weight.is_cpu and torch.ops.mkldnn._is_mkldnn_bf16_supported():
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight)

    def forward(self, values: Tensor) -> Tensor:
        if self._weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(values.bfloat16(), self._weight, self._bias, "none", [], "")
        return linear(values.bfloat16(), self._weight, self._bias)


class _Attention(nn.Module):
    """Keys are made from frames less their mean, and with no bias: what all keys share cancels in the softmax.

    wav2vec2-base's last keys share so much that their scores pass 10,000, where bf16 rounds to steps of 64.
    """

    def __init__(self, whole: Any) -> None:
        super().__init__()
        self._heads = whole.num_heads
        self.query = _Linear(whole.q_proj.weight * whole.scaling, whole.q_proj.bias * whole.scaling)
        self.key = _Linear(whole.k_proj.weight, None)
        self.value, self.out = (_Linear(dense.weight, dense.bias) for dense in (whole.v_proj, whole.out_proj))

    def forward(self, frames: Tensor, attention_mask: Tensor | None = None, **_: Any) -> tuple[Tensor, None]:
        """`frames` is (B, T, D), and `attention_mask` (B, 1, T, T) is true where one may attend."""
        halved = frames.bfloat16()
        parts = (self.query(halved), self.key(frames - frames.mean(1, keepdim=True)), self.value(halved))
        q, k, v = (part.unflatten(2, (self._heads, -1)).transpose(1, 2) for part in parts)
        if frames.is_cpu and frames.shape[1] <= _PLAIN_ATTENTION:
            scores = q @ k.mT
            if attention_mask is not None:
                scores.masked_fill_(~attention_mask, -torch.inf)
            attended = scores.softmax(3) @ v
        else:
            attended = scaled_dot_product_attention(q, k, v, attention_mask, scale=1.0)
        return self.out(attended.transpose(1, 2).flatten(2)), None


class _Convolution(nn.Module):
    """As a picture of one row with its channels last, which is the layout that has fast kernels."""

    def __init__(self, whole: Any) -> None:
        super().__init__()
        self._weight = whole.weight[:, :, None].to(torch.bfloat16, memory_format=torch.channels_last)
        self._bias = None if whole.bias is None else whole.bias.bfloat16()
        self._shape = {"stride": (1, *whole.stride), "padding": (0, *whole.padding), "groups": whole.groups}

    def forward(self, frames: Tensor) -> Tensor:
        """(B, channels, T) in and out."""
        row = frames[:, :, None].to(torch.bfloat16, memory_format=torch.channels_last)
        return conv2d(row, self._weight, self._bias, **self._shape)[:, :, 0]


class _FirstLayer(nn.Module):
    """A base model's group norm needs only the windows' mean and covariance, and so folds into the weights."""

    def __init__(self, whole: Any) -> None:
        super().__init__()
        self.conv, self.norm = whole.conv, whole.layer_norm

    def forward(self, samples: Tensor) -> Tensor:
        """(1, 1, N) to (1, channels, T)."""
        windows, weight = samples[0, 0].unfold(0, *self.conv.kernel_size, *self.conv.stride), self.conv.weight[:, 0]
        variance = ((weight @ windows.T.cov(correction=0)) * weight).sum(1)
        weight = weight * (self.norm.weight * (variance + self.norm.eps).rsqrt())[:, None]
        bias = self.norm.bias - weight @ windows.mean(0)
        frames = [gelu(linear(some, weight, bias).bfloat16()) for some in windows.split(_FRAMES_IN_CACHE)]
        return torch.cat(frames).T[None]
