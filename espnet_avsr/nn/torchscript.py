"""Loading a published TorchScript model, and rebuilding it from ordinary modules."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.nn.frontends.wav2vec2 import UNMASKED
from espnet_avsr.nn.pretrained import quiet_transformers

_FIRST_WEIGHT = "feature_extractor.conv_layers.0.conv.weight"
_OLD_NAMES = {"weight_g": "parametrizations.weight.original0", "weight_v": "parametrizations.weight.original1"}


class EncodersWithHead(nn.Module):
    """Raw samples (B, N) to a tuple of the logits (B, T, classes), as the published models give them."""

    def __init__(self, encoders: list[Any], head: nn.Linear) -> None:
        super().__init__()
        self.encoders: Any = nn.ModuleList(encoders)
        self.head = head

    def forward(self, speech: Tensor) -> tuple[Tensor]:
        return (self.head(torch.cat([encoder(speech).last_hidden_state for encoder in self.encoders], 2)),)


def load_script(file: Path) -> Any:
    """TorchScript is code: `file` must come from a source that the user has named."""
    try:
        with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
            return torch.jit.load(file, map_location="cpu").eval()
    except (RuntimeError, ValueError):
        raise UserError(f"{shown(file)} is damaged, or is not TorchScript: download it again") from None


def rebuilt(script: Any) -> EncodersWithHead | None:
    """The script as ordinary modules, which can be trained or quantised. None unless they give the same logits."""
    weights = script.state_dict()
    prefixes = [key.removesuffix(_FIRST_WEIGHT) for key in weights if key.endswith(_FIRST_WEIGHT)]
    rest = {key.rpartition(".")[2]: value for key, value in weights.items() if not key.startswith(tuple(prefixes))}
    try:
        encoders = [_wav2vec2({k.removeprefix(p): v for k, v in weights.items() if k.startswith(p)}) for p in prefixes]
        head = nn.Linear(*reversed(rest["weight"].shape))
        head.load_state_dict(rest)
        model = EncodersWithHead(encoders, head).eval()
        probe = 0.1 * torch.randn(1, SAMPLE_RATE // 4, generator=torch.Generator().manual_seed(0))
        with torch.no_grad(), torch.jit.optimized_execution(False):
            return model if torch.allclose(model(probe)[0], script(probe)[0], atol=0.02) else None
    except (KeyError, RuntimeError, TypeError, ValueError):
        return None


def _wav2vec2(weights: Mapping[str, Tensor]) -> Any:
    """The sizes come from the weights' shapes. An attention head is 64 wide in every published wav2vec2."""
    transformers = quiet_transformers()
    weights = {
        re.sub(r"weight_[gv]$", lambda name: _OLD_NAMES[name[0]], key): value
        for key, value in weights.items()
        if key != "masked_spec_embed"
    }
    kernels = [value for key, value in weights.items() if re.fullmatch(r"feature_extractor.*\.conv\.weight", key)]
    size, width, reach = weights[f"encoder.pos_conv_embed.conv.{_OLD_NAMES['weight_v']}"].shape
    large = "feature_extractor.conv_layers.1.layer_norm.weight" in weights
    config = transformers.Wav2Vec2Config(
        hidden_size=size,
        num_attention_heads=max(1, size // 64),
        num_hidden_layers=sum(key.endswith("final_layer_norm.weight") for key in weights),
        intermediate_size=len(weights["encoder.layers.0.feed_forward.intermediate_dense.bias"]),
        conv_dim=[len(kernel) for kernel in kernels],
        conv_kernel=[kernel.shape[2] for kernel in kernels],
        conv_bias="feature_extractor.conv_layers.0.conv.bias" in weights,
        num_conv_pos_embeddings=reach,
        num_conv_pos_embedding_groups=size // width,
        feat_extract_norm="layer" if large else "group",
        do_stable_layer_norm=large,
        **UNMASKED,
    )
    with torch.device("meta"):
        net = transformers.Wav2Vec2Model(config)
    net.load_state_dict(weights, assign=True)
    return net
