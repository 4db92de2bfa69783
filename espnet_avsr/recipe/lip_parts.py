"""The config keys that say where a model with added lips gets its two parts: the base and the lip reader."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import find_config, load_config, merged
from espnet_avsr.io.digest import digest, remembered_digest
from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.recipe.borrowing import weights_file
from espnet_avsr.store.folder import pretrained_confs
from espnet_avsr.store.loader import load_stored

_KEYS = ("tune_base", "base_conf", "base_lora_conf", "lip_reader", "lip_reader_conf")
_WAYS_TO_TUNE = ("whole", "lora", "none")


@dataclass(frozen=True)
class LipParts:
    """A part that the run trains has a training config. Otherwise it is taken as it is."""

    base_training: dict[str, Any] | None
    base_name: str | None  # a base that is not tuned, as the user named it
    reader_training: dict[str, Any] | None
    reader_model: Path | None  # with neither, the lip reader is what `frontend_conf.video` builds

    def identity(self) -> str:
        """The networks that `frontend_conf` names are left out, since the model's own identity has them."""
        trainings = deepcopy([self.base_training or {}, self.reader_training or {}])
        for training in trainings:
            for conf in pretrained_confs(training).values():
                del conf["name"]
        return digest(trainings, self.reader_model and remembered_digest(weights_file(self.reader_model)))


def take_lip_parts(config: dict[str, Any]) -> LipParts:
    """Remove the keys about the parts from `config`, and put the lip reader's settings in `frontend_conf.video`."""
    keys = {key: config.pop(key, None) for key in _KEYS}
    branches = config.get("frontend_conf") or {}
    names = {conf["name"] for conf in pretrained_confs({"frontend_conf": {"audio": branches.get("audio")}}).values()}
    if not names:
        raise UserError("config key frontend_conf.audio.name must name the recogniser to add lips to")
    base_training = _base_training(keys, branches["audio"])
    if base_training is None and len(names) > 1:
        raise UserError("config key tune_base cannot be none with two different models: their joint head needs tuning")
    reader_training = reader_model = None
    if keys["lip_reader"]:
        reader_model = Path(str(keys["lip_reader"])).expanduser()
        branches["video"] = merged(_video_branch_of(reader_model), branches.get("video") or {})
    elif not branches.get("video"):
        reader_training = _training_config(keys["lip_reader_conf"], "lip_reader_conf")
        branches["video"] = deepcopy((reader_training.get("frontend_conf") or {}).get("video"))
        if not branches["video"]:
            raise UserError("config key lip_reader_conf describes a model with no video branch")
    return LipParts(base_training, None if base_training else names.pop(), reader_training, reader_model)


def _base_training(keys: dict[str, Any], audio: dict[str, Any]) -> dict[str, Any] | None:
    way = str(keys["tune_base"] or "none").lower()
    if way not in _WAYS_TO_TUNE:
        raise UserError(f"config key tune_base cannot be {keys['tune_base']}{suggestion(way, _WAYS_TO_TUNE)}")
    if way == "none":
        return None
    training = _training_config(keys["base_conf"], "base_conf")
    if "frontend_conf" in keys["base_conf"]:
        raise UserError("config key base_conf.frontend_conf has no effect: frontend_conf.audio describes the base")
    training["frontend_conf"] = {"audio": deepcopy(audio)}
    if way == "lora":
        training = merged(training, keys["base_lora_conf"] or {})
        if not training.get("lora_conf"):
            raise UserError("tune_base: lora needs the config key base_lora_conf.lora_conf.rank")
    return training


def _training_config(conf: dict[str, Any] | None, key: str) -> dict[str, Any]:
    """The file that `conf` names under `config`, with its other keys as changes."""
    changes = dict(conf or {})
    if not isinstance(file := changes.pop("config", None), str):
        raise UserError(f"config key {key}.config must name the config to train it with")
    return merged(load_config(find_config(Path(file))), changes)


def _video_branch_of(path: Path) -> dict[str, Any]:
    weights_file(path)
    model = load_stored(path)
    if "video" not in model.streams or model.config.get("untrained_stream") == "video":
        raise UserError(f"config key lip_reader: {model.name} was not trained on lips")
    branch = deepcopy(model.config["frontend_conf"]["video"])
    if "name" in branch:
        branch["name"] = str(path)
    return branch
