"""A CTC head that is stored beside the pretrained network it was trained on, so that a new model can start from it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from espnet_avsr.io.files import read_text
from espnet_avsr.io.hub import find_file
from espnet_avsr.nn.network import Network
from espnet_avsr.nn.pretrained import PretrainedNetwork, load_pretrained
from espnet_avsr.text.tokens import BLANK, UNKNOWN, canonical

_FILE = "ctc_head.safetensors"


def save_head(folder: Path, head: nn.Linear, tokens: Sequence[str], nets: Sequence[Any], index: int) -> None:
    """Store the columns of `head` that read `nets[index]`, scaled up to stand for all the networks."""
    columns = head.weight.split([net.config.hidden_size for net in nets], 1)[index] * len(nets)
    save_file({"weight": columns.contiguous(), "bias": head.bias}, folder / _FILE, {"tokens": json.dumps(tokens)})


@dataclass(frozen=True)
class _Head:
    weight: Tensor
    bias: Tensor
    tokens: Sequence[str]


@torch.no_grad()
def initialise_head(network: Network) -> None:
    """Start the head as the mean of the heads that came with the pretrained networks, for their tokens."""
    if (head := network.head_on_pretrained) is None:
        return
    pretrained = list(network.pretrained_networks().values())
    earlier_heads = [_stored_head(each) or _transformers_head(each) for each in pretrained]
    if not (count := sum(earlier is not None for earlier in earlier_heads)):
        return
    head.bias.zero_()
    sizes = [each.net.config.hidden_size for each in pretrained]
    for earlier, columns in zip(earlier_heads, head.weight.split(sizes, 1), strict=True):
        if earlier:
            new, old = shared_rows(network.token_list, earlier.tokens)
            columns[new] = earlier.weight[old] / count
            head.bias[new] += earlier.bias[old] / count


def _stored_head(pretrained: PretrainedNetwork) -> _Head | None:
    if not (file := Path(pretrained.name, _FILE)).is_file():
        return None
    with safe_open(file, "pt") as stored:
        return _Head(stored.get_tensor("weight"), stored.get_tensor("bias"), json.loads(stored.metadata()["tokens"]))


def _transformers_head(pretrained: PretrainedNetwork) -> _Head | None:
    """That of a CTC model of transformers, such as facebook/wav2vec2-base-960h, if it has one vocabulary."""
    config = pretrained.net.config
    is_ctc = any(name.endswith("ForCTC") for name in config.architectures or ())
    if not is_ctc or not (file := find_file(pretrained.name, "vocab.json")):
        return None
    vocabulary = json.loads(read_text(file))
    if not all(isinstance(number, int) for number in vocabulary.values()):
        return None
    symbols = {number: symbol for symbol, number in vocabulary.items()} | {config.pad_token_id: BLANK}
    tokens = canonical(symbols.get(number, UNKNOWN) for number in range(config.vocab_size))
    head = load_pretrained(pretrained.name, "AutoModelForCTC", "download it again").lm_head
    return _Head(head.weight, head.bias, tokens)


def shared_rows(new_tokens: Sequence[str], old_tokens: Sequence[str]) -> tuple[list[int], list[int]]:
    """The positions, in each of two token lists, of the tokens that both have."""
    old_rows = {token: row for row, token in reversed(list(enumerate(old_tokens)))}
    new_rows = [row for row, token in enumerate(new_tokens) if token in old_rows]
    return new_rows, [old_rows[new_tokens[row]] for row in new_rows]
