"""Pictures of attention weights, for `num_att_plot`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from espnet2.legacy.nets.pytorch_backend.transformer.attention import MultiHeadedAttention
from matplotlib.figure import Figure
from torch import Tensor, nn

from espnet_avsr.nn.layers import Attention

_INCHES_PER_HEAD = 2.8
_HEADS_PER_ROW = 4


@torch.no_grad()
def attention_weights(network: nn.Module, batch: Mapping[str, Any]) -> dict[str, Tensor]:
    """The weights (heads, queries, keys) of each attention module, by its name, for a batch of one utterance."""
    weights: dict[str, Tensor] = {}

    def record_ours(name: str, module: Attention, inputs: Any) -> None:
        weights[module.label or name] = module.weights(*inputs)[0]

    def record_espnets(name: str, module: Any, *_: Any) -> None:
        weights[name] = module.attn[0]

    with ExitStack() as undo:
        for name, module in network.named_modules():
            if isinstance(module, Attention):
                undo.enter_context(module.register_forward_pre_hook(partial(record_ours, name)))
            elif isinstance(module, MultiHeadedAttention):
                for fused_kernel in ("use_sdpa", "use_flash_attn"):  # these do not keep the weights
                    undo.callback(setattr, module, fused_kernel, getattr(module, fused_kernel))
                    setattr(module, fused_kernel, False)
                undo.enter_context(module.register_forward_hook(partial(record_espnets, name)))
        network(**batch)
    return {name: each.float().cpu() for name, each in weights.items()}


def attention_figures(network: nn.Module, batch: Mapping[str, Any]) -> Iterator[tuple[str, Figure]]:
    for name, heads in attention_weights(network, batch).items():
        columns = min(len(heads), _HEADS_PER_ROW)
        rows = (len(heads) + columns - 1) // columns
        figure = Figure((_INCHES_PER_HEAD * columns + 0.5, _INCHES_PER_HEAD * rows + 0.5), layout="constrained")
        for number, head in enumerate(heads, 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.imshow(head.numpy(), aspect="auto")
            axes.set_title(f"head {number}", fontsize="medium")
        figure.suptitle(name)
        figure.supxlabel("step that is attended to" + (", one level after another" if "history" in name else ""))
        figure.supylabel("step that attends")
        yield name, figure
