"""Pretrained towers that a config takes from a model trained earlier, a pack or a published release."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml
from espnet_avsr.io.digest import digest, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown
from espnet_avsr.store.folder import (
    TRAIN_CONFIG,
    default_checkpoint,
    is_stored_model,
    opened,
    pretrained_confs,
    read_config,
)
from espnet_avsr.store.published import MODEL, PublishedModel


@dataclass(frozen=True)
class Borrowed:
    source: Path | PublishedModel
    key: str
    folder: Path

    def extract(self) -> None:
        from espnet_avsr.store.transfer import extract_tower

        if not self.folder.exists():
            with atomic_folder(self.folder) as partial:
                extract_tower(self.source, self.key, partial)


def borrowed_towers(config: dict[str, Any], root: Path, lang: str) -> list[Borrowed]:
    """Points each tower of `config` at a folder that can be found from anywhere: its own, or one to make in `root`."""
    borrowed = []
    for key, conf in pretrained_confs(config).items():
        path = Path(conf["name"]).expanduser()
        if is_stored_model(path):
            borrowed.append(Borrowed(path, key, root / digest(remembered_digest(weights_file(path)), key)))
        elif release := PublishedModel.named(conf["name"], lang if lang != "en" else None):
            origin = remembered_digest(release.file(MODEL)) if release.asr else (release.repo, release.lang)
            borrowed.append(Borrowed(release, key, root / digest(origin, key)))
        else:
            conf["name"] = str(path.resolve()) if path.is_dir() else conf["name"]
            continue
        conf["name"] = str(borrowed[-1].folder)
    return borrowed


def weights_file(model: Path) -> Path:
    """The file whose content stands for a stored model."""
    if not is_stored_model(model):
        raise UserError(f"{shown(model)} is neither a pack nor an exp/asr_<tag> folder")
    if not (file := model if model.is_file() else model / default_checkpoint(read_config(model))).is_file():
        raise UserError(f"{shown(model)} has not been trained to the end")
    return file


def config_of_stored(model: Path) -> dict[str, Any]:
    """The config that it was trained with, to go on from its weights."""
    weights_file(model)
    with opened(model) as folder:
        if not (folder / TRAIN_CONFIG).exists():
            raise UserError(f"{shown(model)} has no {TRAIN_CONFIG}: name its config with --asr_config")
        config = read_yaml(folder / TRAIN_CONFIG)
    for conf in pretrained_confs(config).values():
        conf["name"] = str(model)
    return {key: value for key, value in config.items() if key not in ("pretrain_conf", "init_param")}
