"""Writing a model into a pack's folder: weights as safetensors, and no path of this machine."""

import shutil
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import fields
from pathlib import Path
from typing import Any

from safetensors.torch import save_file

from espnet_avsr.config.files import write_yaml
from espnet_avsr.models.contract import ModelFacts, TrainableModel
from espnet_avsr.models.families import MODEL_KEYS
from espnet_avsr.nn.checkpoint import save_weights
from espnet_avsr.store.folder import (
    CONFIG,
    NEURAL_LM,
    PACKED_WEIGHTS,
    PRETRAINED,
    TRAIN_CONFIG,
    TRAINED_DATA,
    pretrained_confs,
)
from espnet_avsr.store.language_model import load_lm
from espnet_avsr.text.tokens import BPE_FILE, TOKENS_FILE

_ZOO_INDEX = "meta.yaml"


def write_model(model: TrainableModel, train_config: Mapping[str, Any], folder: Path) -> None:
    assert model.folder, "only a stored model can be packed"
    for pretrained in model.network.pretrained_networks().values():
        pretrained.save(folder / PRETRAINED / pretrained.key)
    save_weights(model.network, folder / PACKED_WEIGHTS)
    kept = {"format_version", *MODEL_KEYS, *model.espnet_keys(), *(field.name for field in fields(ModelFacts))}
    write_yaml(folder / CONFIG, _portable({key: value for key, value in model.config.items() if key in kept}))
    write_yaml(folder / TRAIN_CONFIG, _portable(train_config))
    for name in (TOKENS_FILE, BPE_FILE, TRAINED_DATA):
        if (model.folder / name).exists():
            shutil.copyfile(model.folder / name, folder / name)


def write_lm(source: Path, folder: Path) -> None:
    """Write the neural language model of the experiment folder `source` into the pack's `folder`."""
    lm, config = load_lm(source)
    write_yaml(
        folder / NEURAL_LM / CONFIG,
        {key: config[key] for key in ("lm", "lm_conf", "token_list")} | {"init": None, "model_conf": {}},
    )
    save_file({key: value.clone() for key, value in lm.state_dict().items()}, folder / NEURAL_LM / PACKED_WEIGHTS)


def write_zoo_index(folder: Path) -> None:
    """Tell espnet_model_zoo which files are the arguments of ESPnet's `Speech2Text`."""
    configs, weights = {"asr_train_config": CONFIG}, {"asr_model_file": PACKED_WEIGHTS}
    if (folder / NEURAL_LM).exists():
        configs["lm_train_config"] = f"{NEURAL_LM}/{CONFIG}"
        weights["lm_file"] = f"{NEURAL_LM}/{PACKED_WEIGHTS}"
    write_yaml(folder / _ZOO_INDEX, {"yaml_files": configs, "files": weights})


def _portable(config: Mapping[str, Any]) -> dict[str, Any]:
    portable = deepcopy(dict(config))
    for key, conf in pretrained_confs(portable).items():
        conf["name"] = f"{PRETRAINED}/{key}"
    if portable.get("bpemodel"):
        portable["bpemodel"] = BPE_FILE
    portable.pop("init_param", None)
    (portable.get("augment_conf") or {}).pop("noise_folder", None)
    return portable
