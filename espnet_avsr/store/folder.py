"""Facts about a stored model, an experiment folder or a pack, that need no torch."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.source import MAX_PIECE_SECONDS, SAMPLE_RATE

FORMAT_VERSION = 1
CONFIG, PACKED_WEIGHTS = "config.yaml", "model.safetensors"
# What a pack holds besides: the configs that it was trained and decoded with, and its language models.
TRAIN_CONFIG, DECODE_CONFIG, NEURAL_LM, NGRAM = "train.yaml", "decode.yaml", "lm", "ngram"
TOWERS = "towers"  # in a pack, and in exp/
TIMING = "timing"  # the folder of what sharpens word times


def default_checkpoint(config: Mapping[str, Any]) -> str:
    """The average of the best epochs by the config's first criterion."""
    match config.get("best_model_criterion"):
        case [[phase, measure, "min" | "max"], *_]:
            return f"{phase}.{measure}.ave.pth"
    raise UserError("config key best_model_criterion must be a list such as [[valid, acc, max]]")


def streams_of(config: Mapping[str, Any]) -> list[str]:
    return [name for name in ("audio", "video") if (config.get("frontend_conf") or {}).get(name) is not None]


def pretrained_confs(config: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The mappings of `frontend_conf` that name a pretrained model, by their dotted keys."""

    def named(conf: object, path: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Any]]]:
        if isinstance(conf, dict):
            if isinstance(conf.get("name"), str):
                yield ".".join(path), conf
            for key, value in conf.items():
                yield from named(value, (*path, str(key)))

    return dict(named(config.get("frontend_conf"), ()))


def is_stored_model(path: Path) -> bool:
    return (path / CONFIG).is_file() or (path.is_file() and path.suffix.lower() == ".zip")


def read_config(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG).is_file():
        raise UserError(f"{shown(folder)} is not a trained model: expected an exp/asr_<tag> folder with {CONFIG}")
    config = read_yaml(folder / CONFIG)
    if config.get("format_version") != FORMAT_VERSION:
        raise UserError(f"{shown(folder)} was not trained by this or an earlier release of espnet-avsr")
    for key, conf in pretrained_confs(config).items():
        if (folder / PACKED_WEIGHTS).exists():
            conf["name"] = str(folder / TOWERS / key)
        elif (tower := Path(conf["name"])).parts[-3:-1] == ("exp", TOWERS) and not tower.exists():
            conf["name"] = str(folder.resolve().parent / TOWERS / tower.name)  # the work folder has moved
    if "longest" not in config:  # release 0.1 left it in the shapes
        shapes = [Path(file) for file in config.get("train_shape_file", ()) if Path(file).is_file()]
        lengths = [int(samples) / SAMPLE_RATE for file in shapes for samples in read_table(file).values()]
        config["longest"] = max(lengths, default=MAX_PIECE_SECONDS)
    return config


@contextmanager
def opened(model: Path) -> Iterator[Path]:
    """The folder of a stored model. A pack is unpacked for the length of the block."""
    if not model.is_file():
        yield model
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with zipfile.ZipFile(model) as pack:
                if not {CONFIG, PACKED_WEIGHTS} <= set(pack.namelist()):
                    raise UserError(f"{shown(model)} is not a pack: stage 14 makes one")
                if sum(member.file_size for member in pack.infolist()) > shutil.disk_usage(scratch).free:
                    raise UserError(f"{shown(model)} does not fit in {tempfile.gettempdir()}: set TMPDIR")
                pack.extractall(scratch)
        except (zipfile.BadZipFile, EOFError):
            raise UserError(f"{shown(model)} is damaged, or is not a pack: copy it again") from None
        if read_yaml(Path(scratch, CONFIG)).get("format_version") != FORMAT_VERSION:
            raise UserError(f"{shown(model)} was packed by a later release: upgrade espnet-avsr")
        yield Path(scratch)
