"""Pretrained networks that a config takes from an earlier experiment, a pack or the published models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml
from espnet_avsr.io.digest import digest, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown
from espnet_avsr.models.published import MODEL, PublishedModel
from espnet_avsr.store.folder import TRAIN_CONFIG, is_stored_model, pretrained_confs
from espnet_avsr.store.loader import load_model, load_stored


@dataclass(frozen=True)
class Borrowed:
    """The network that `frontend_conf.<key>` takes from the model `source`, and the folder of its copy."""

    source: str
    lang: str | None
    key: str
    folder: Path

    def extract(self) -> None:
        """With the copy, the new model does not depend on its source, and loading it never runs TorchScript."""
        if not self.folder.exists():
            with atomic_folder(self.folder) as partial:
                load_model(self.source, self.lang).save_pretrained(self.key, partial)


def borrowed_networks(config: dict[str, Any], root: Path, lang: str) -> list[Borrowed]:
    """Changes each pretrained network's name in `config` to one that works from anywhere. Copies will be in `root`."""
    borrowed = []
    for key, conf in pretrained_confs(config).items():
        name = conf["name"]
        path = Path(name).expanduser()
        if is_stored_model(path):
            borrowed.append(Borrowed(name, None, key, root / digest(remembered_digest(weights_file(path)), key)))
        elif published := PublishedModel.named(name, lang if lang != "en" else None):
            origin = remembered_digest(published.file(MODEL)) if published.folder else (published.repo, published.lang)
            borrowed.append(Borrowed(name, published.lang, key, root / digest(origin, key)))
        else:
            conf["name"] = str(path.resolve()) if path.exists() else name
            continue
        conf["name"] = str(borrowed[-1].folder)
    return borrowed


def weights_file(model: Path) -> Path:
    """The file whose content stands for a stored model."""
    file = model if is_stored_model(model) and model.is_file() else load_stored(model).weights
    if not (file and file.is_file()):
        raise UserError(f"{shown(model)} has not been trained to the end")
    return file


def config_of_stored(path: Path) -> dict[str, Any]:
    """The config that a stored model was trained with, changed to go on from its weights."""
    weights_file(path)
    model = load_stored(path)
    if not (model.folder and (model.folder / TRAIN_CONFIG).exists()):
        raise UserError(f"{shown(path)} has no {TRAIN_CONFIG}: name its config with --asr_config")
    config = read_yaml(model.folder / TRAIN_CONFIG)
    for conf in pretrained_confs(config).values():
        conf["name"] = str(path)
    return {key: value for key, value in config.items() if key not in ("pretrain_conf", "init_param")}
