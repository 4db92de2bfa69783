"""Starting a model from one that was trained earlier, whatever its token list."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.models.hybrid import HybridModel
from espnet_avsr.nn.encoders.fusion import Concatenation
from espnet_avsr.store.build import Model, load_model, pretrained_networks
from espnet_avsr.store.folder import opened
from espnet_avsr.store.published import MODEL, PublishedModel
from espnet_avsr.store.torchscript import load_script, rebuilt
from espnet_avsr.text.tokens import canonical

_HEAD = "ctc_head.safetensors"
_BY_TOKEN = ("ctc_lo.", "decoder.embed.0.", "decoder.output_layer.")


def extract_tower(source: Path | PublishedModel, key: str, folder: Path) -> None:
    """Store the tower that suits the config key `key` in transformers' format, with its part of a CTC head on it.

    The new model is then free of its source, and loading it never runs TorchScript.
    """
    place = -1 if key.endswith("second") else 0
    if isinstance(source, PublishedModel):
        if (model := rebuilt(load_script(source.file(MODEL)))) is None:
            raise UserError(
                f"{shown(source.file(MODEL))} is not wav2vec2 towers under a CTC head, so cannot be trained"
            )
        model.towers[place].save_pretrained(folder)
        _save_head(folder, model.head, canonical(source.tokens()), list(model.towers), place)
        return
    with opened(source) as stored:
        earlier, config = load_model(stored)
        towers = [
            tower for tower in pretrained_networks(earlier).values() if tower.key.startswith(key.partition(".")[0])
        ]
        if not towers:
            raise UserError(f"config key frontend_conf.{key}.name: {shown(source)} has no such pretrained tower")
        towers[place].save(folder)
    if _head_is_on_towers(earlier):
        _save_head(folder, earlier.ctc.ctc_lo, config["token_list"], [tower.net for tower in towers], place)


@torch.no_grad()
def start_head(model: Model) -> None:
    """A head that sits on towers starts as the mean of those that came with them, for the tokens that they share."""
    towers = list(pretrained_networks(model).values())
    if not _head_is_on_towers(model) or not (files := {t: f for t in towers if (f := Path(t.name, _HEAD)).is_file()}):
        return
    head, sizes = model.ctc.ctc_lo, [tower.net.config.hidden_size for tower in towers]
    head.bias.zero_()
    for tower, columns in zip(towers, head.weight.split(sizes, 1), strict=True):
        if tower in files:
            with safe_open(files[tower], "pt") as stored:
                new, old = _shared(model.token_list, json.loads(stored.metadata()["tokens"]))
                columns[new] = stored.get_tensor("weight")[old] / len(files)
                head.bias[new] += stored.get_tensor("bias")[old] / len(files)


@torch.no_grad()
def start_from(model: Model, source: Path) -> tuple[int, int]:
    """Take every weight of the same name and shape; of a layer with a row for each token, the tokens that both have.

    Returns how many tensors were taken, and how many could be trained.
    """
    with opened(source) as stored:
        earlier, config = load_model(stored)
    theirs, taken = dict(earlier.named_parameters()), 0
    for name, weight in model.named_parameters():
        if (other := theirs.get(name)) is None or other.shape[1:] != weight.shape[1:]:
            continue
        if any(part in name for part in _BY_TOKEN):
            new, old = _shared(model.token_list, config["token_list"])
            weight[new] = other[old]
        elif other.shape != weight.shape:
            continue
        elif weight.requires_grad:
            weight.copy_(other)
        elif not torch.equal(weight, other):
            fix = "give it as that tower's name in frontend_conf too"
            raise UserError(f"{shown(source)} has other weights than this config freezes ({name}): {fix}")
        taken += weight.requires_grad
    if not taken:
        raise UserError(f"{shown(source)} shares no weight with this config's model: leave out --asr_config")
    return taken, sum(weight.requires_grad for weight in model.parameters())


def _head_is_on_towers(model: Model) -> bool:
    plain = isinstance(model, HybridModel) and isinstance(model.encoder, Concatenation)
    return plain and model.ctc is not None and model.video is None


def _save_head(folder: Path, head: torch.nn.Linear, tokens: Sequence[str], nets: list, place: int) -> None:
    """One tower's columns, scaled to stand for all the towers."""
    weight: Tensor = head.weight.split([net.config.hidden_size for net in nets], 1)[place] * len(nets)
    save_file({"weight": weight.contiguous(), "bias": head.bias}, folder / _HEAD, {"tokens": json.dumps(tokens)})


def _shared(new: Sequence[str], old: Sequence[str]) -> tuple[list[int], list[int]]:
    rows = [row for row, token in enumerate(new) if token in old]
    return rows, [old.index(new[row]) for row in rows]
