"""A CTC head that is stored beside the pretrained network it was trained on, so that a new model can start from it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

from espnet_avsr.nn.network import Network

_FILE = "ctc_head.safetensors"


def save_head(folder: Path, head: nn.Linear, tokens: Sequence[str], nets: Sequence[Any], index: int) -> None:
    """Store the columns of `head` that read `nets[index]`, scaled up to stand for all the networks."""
    columns = head.weight.split([net.config.hidden_size for net in nets], 1)[index] * len(nets)
    save_file({"weight": columns.contiguous(), "bias": head.bias}, folder / _FILE, {"tokens": json.dumps(tokens)})


@torch.no_grad()
def initialise_head(network: Network) -> None:
    """Start the head as the mean of the heads that came with the pretrained networks, for their tokens."""
    pretrained = list(network.pretrained_networks().values())
    with_heads = [each for each in pretrained if Path(each.name, _FILE).is_file()]
    if not with_heads or (head := network.head_on_pretrained) is None:
        return
    head.bias.zero_()
    sizes = [each.net.config.hidden_size for each in pretrained]
    for each, columns in zip(pretrained, head.weight.split(sizes, 1), strict=True):
        if each in with_heads:
            with safe_open(Path(each.name, _FILE), "pt") as stored:
                new, old = shared_rows(network.token_list, json.loads(stored.metadata()["tokens"]))
                columns[new] = stored.get_tensor("weight")[old] / len(with_heads)
                head.bias[new] += stored.get_tensor("bias")[old] / len(with_heads)


def shared_rows(new_tokens: Sequence[str], old_tokens: Sequence[str]) -> tuple[list[int], list[int]]:
    """The positions, in each of two token lists, of the tokens that both have."""
    old_rows = {token: row for row, token in reversed(list(enumerate(old_tokens)))}
    new_rows = [row for row, token in enumerate(new_tokens) if token in old_rows]
    return new_rows, [old_rows[new_tokens[row]] for row in new_rows]
