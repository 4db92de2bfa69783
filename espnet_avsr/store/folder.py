"""The folder of a stored model, which is an experiment folder or an unpacked pack. Nothing here needs torch."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.store.migrations import migrate_config

CONFIG = "config.yaml"  # builds the model
TRAIN_CONFIG = "train.yaml"  # the user's config, flat
DECODE_CONFIG = "decode.yaml"
TRAINED_DATA = "trained_data.txt"  # a signature of each utterance that the model was trained on
PACKED_WEIGHTS = "model.safetensors"
NEURAL_LM = "lm"
PRETRAINED = "towers"  # the folder of pretrained networks, in a pack and in exp/
TIMING = "timing"  # the folder of the model that refines word times


def default_checkpoint(config: Mapping[str, Any]) -> str:
    """The average of the best epochs by the config's first criterion."""
    match config.get("best_model_criterion"):
        case [[phase, measure, "min" | "max"], *_]:
            return f"{phase}.{measure}.ave.pth"
    raise UserError("config key best_model_criterion must be a list such as [[valid, acc, max]]")


def pretrained_confs(config: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The mappings of `frontend_conf` that name a pretrained network, by their dotted keys."""

    def find(conf: object, path: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Any]]]:
        if isinstance(conf, dict):
            if isinstance(conf.get("name"), str):
                yield ".".join(path), conf
            for key, value in conf.items():
                yield from find(value, (*path, str(key)))

    return dict(find(config.get("frontend_conf"), ()))


def is_stored_model(path: Path) -> bool:
    return (path / CONFIG).is_file() or (path.is_file() and path.suffix.lower() == ".zip")


def is_pack(folder: Path) -> bool:
    return (folder / PACKED_WEIGHTS).exists()


def read_config(folder: Path, name: str | None = None, file: str = CONFIG) -> dict[str, Any]:
    """Its config.yaml in today's form, with paths that work from anywhere. Messages call the model `name`."""
    name = name or shown(folder)
    if not (folder / file).is_file():
        raise UserError(f"{name} is not a trained model: expected an exp/asr_<tag> folder with {CONFIG}")
    config = migrate_config(read_yaml(folder / file), folder, name)
    for key, conf in pretrained_confs(config).items():
        path = Path(conf["name"])
        if is_pack(folder):  # whatever it names, a pack uses only its own files
            conf["name"] = str(folder / PRETRAINED / key)
        elif path.parent.name == PRETRAINED and path.is_absolute() and not path.exists():  # the work folder has moved
            conf["name"] = str(folder.resolve().parent / PRETRAINED / path.name)
    return config


def weights_file(folder: Path, config: Mapping[str, Any], checkpoint: str | None = None) -> Path:
    """`checkpoint` names one of an experiment's files, in place of the average of its best epochs."""
    return folder / (PACKED_WEIGHTS if is_pack(folder) else checkpoint or default_checkpoint(config))
