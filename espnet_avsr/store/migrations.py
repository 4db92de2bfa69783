"""Bringing what an earlier release stored up to today's form. Every migration lives here."""

from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml, write_yaml
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.models.contract import ModelFacts
from espnet_avsr.models.families import untrained_model
from espnet_avsr.text.tokens import BPE_FILE

FORMAT_VERSION = 1  # of experiment folders and packs


def migrate_config(config: dict[str, Any], folder: Path, name: str) -> dict[str, Any]:
    """The config.yaml of the stored model in `folder`, with the keys that later releases added."""
    version = config.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(f"{name} was made by a later release: upgrade espnet-avsr")
    if version != FORMAT_VERSION:
        raise UserError(f"{name} was not trained by espnet-avsr")
    if "longest" not in config:  # 0.1.0 kept it in stage 10's shapes only
        shapes = [Path(file) for file in config.get("train_shape_file", ()) if Path(file).is_file()]
        lengths = [int(samples) / SAMPLE_RATE for file in shapes for samples in read_table(file).values()]
        config["longest"] = max(lengths, default=ModelFacts.longest)
    # Up to 0.2.0 it lacked the keys that stock ESPnet reads.
    config["bpemodel"] = str((folder / BPE_FILE).absolute()) if (folder / BPE_FILE).exists() else None
    return config | untrained_model(config).espnet_keys()


def migrate_config_file(file: Path) -> None:
    """Add the missing keys to an experiment's config.yaml itself, since stock ESPnet reads that file as it is."""
    stored = read_yaml(file)
    if (migrated := migrate_config(dict(stored), file.parent, str(file.parent))) != stored:
        write_yaml(file, migrated)
