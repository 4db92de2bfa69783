"""Writing a model into a pack's folder: weights as safetensors, and no path of this machine."""

import shutil
from copy import deepcopy
from pathlib import Path
from typing import Any

from safetensors.torch import save_file

from espnet_avsr.config.files import write_yaml
from espnet_avsr.store.build import PARTS, load_model, pretrained_networks
from espnet_avsr.store.folder import CONFIG, PACKED_WEIGHTS, TOWERS, TRAIN_CONFIG, pretrained_confs
from espnet_avsr.store.language_model import load_lm
from espnet_avsr.text.tokens import BPE_FILE, TOKENS_FILE

_KEPT = {*PARTS, *(f"{key}_conf" for key in [*PARTS, "model", "ctc"])}
_KEPT |= {"format_version", "token_list", "token_type", "lang", "roi_size", "longest", "untrained_stream"}


def write_model(source: Path, checkpoint: Path, train_config: dict[str, Any], folder: Path) -> int:
    """Returns the number of parameters."""
    model, config = load_model(source, str(checkpoint))
    towers = pretrained_networks(model)
    for tower in towers.values():
        tower.save(folder / TOWERS / tower.key)
    inside = tuple(f"{name}." for name in towers)
    weights = {key: value.contiguous() for key, value in model.state_dict().items() if not key.startswith(inside)}
    save_file(weights, folder / PACKED_WEIGHTS)
    write_yaml(folder / CONFIG, _portable({key: value for key, value in config.items() if key in _KEPT}))
    write_yaml(folder / TRAIN_CONFIG, _portable(train_config))
    for name in (TOKENS_FILE, BPE_FILE):
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)
    return sum(weight.numel() for weight in model.parameters())


def write_lm(source: Path, folder: Path) -> None:
    model, config = load_lm(source)
    write_yaml(folder / CONFIG, {key: config[key] for key in ("lm", "lm_conf", "token_list")})
    save_file({key: value.clone() for key, value in model.state_dict().items()}, folder / PACKED_WEIGHTS)


def _portable(config: dict[str, Any]) -> dict[str, Any]:
    config = deepcopy(config)
    for key, conf in pretrained_confs(config).items():
        conf["name"] = f"{TOWERS}/{key}"
    config.pop("init_param", None)
    (config.get("augment_conf") or {}).pop("noise_folder", None)
    return config
