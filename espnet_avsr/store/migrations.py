"""Bringing what an earlier release stored up to today's form. Every migration lives here."""

from pathlib import Path
from typing import Any

from espnet_avsr.config.files import SHIPPED, read_yaml, write_yaml
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.models.contract import ModelFacts
from espnet_avsr.models.families import untrained_model
from espnet_avsr.text.tokens import BPE_FILE

FORMAT_VERSION = 1  # of experiment folders and packs
# In an experiment folder:
IDENTITY = ".identity"  # a digest of all that its training depends on
SOURCES = "sources.yaml"  # what it starts from; 0.2.0 did not write this
_MIGRATED_IDENTITY = ".migrated_identity"

_NOT_IN_IDENTITY_OF_0_2 = {"max_epoch", "num_workers", "max_cache_size", "log_interval", "log_level", "use_matplotlib"}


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


def read_as_in_0_2(file: Path) -> dict[str, Any]:
    """A config file's own keys. Those of a shipped config are as 0.2.0 shipped them, to find its experiments by."""
    config = read_yaml(file)
    name = file.name if file.is_relative_to(SHIPPED.resolve()) else None
    if name in ("train_ctc.yaml", "train_ctc_dual.yaml"):
        audio = config["frontend_conf"]["audio"]
        for encoder in (audio, audio.get("first", {}), audio.get("second", {})):
            encoder.pop("mask_time_prob", None)
            encoder.pop("mask_feature_prob", None)
    elif name == "train_small.yaml":
        config["use_amp"] = False
    elif name == "train_robust.yaml":
        config.pop("batch_seconds", None)
        config.pop("activation_checkpointing", None)
        config["batch_size"] = 16
    return config


def recorded_identities(folder: Path) -> list[str]:
    """The identity that an experiment was trained under, and then the one that it was migrated to, if any."""
    return [read_text(folder / name).strip() for name in (IDENTITY, _MIGRATED_IDENTITY) if (folder / name).exists()]


def is_from_0_2(folder: Path) -> bool:
    """Whether release 0.2.0 or an earlier one started this experiment."""
    return (folder / IDENTITY).exists() and not (folder / SOURCES).exists()


def awaits_migration(folder: Path) -> bool:
    return is_from_0_2(folder) and not (folder / _MIGRATED_IDENTITY).exists()


def migrate_identity(
    folder: Path,
    identity: str,
    training_data: str,
    config: dict[str, Any],
    weight_digests: list[str],
    noise_files: list[Path],
) -> bool:
    """Gives the experiment today's `identity`, if 0.2.0 would have trained in its folder for the same command.

    That release knew pretrained networks and noise by their names. From now on, a change to their content counts.
    """
    noises = [(file.name, file.stat().st_size) for file in noise_files]
    settings = {key: value for key, value in config.items() if key not in _NOT_IN_IDENTITY_OF_0_2}
    if recorded_identities(folder)[0] != digest(training_data, settings, weight_digests, noises):
        return False
    write_lines(folder / _MIGRATED_IDENTITY, [identity])
    return True


def old_lm_folder(folder: Path, lm_data: str, config: dict[str, Any]) -> Path | None:
    """Where 0.2.0 put the language model of `folder`, if it is there. More logging options were part of its hash."""
    settings = {key: value for key, value in config.items() if key not in _NOT_IN_IDENTITY_OF_0_2}
    old = folder.with_name(f"{folder.name.rpartition('_')[0]}_{digest(lm_data, settings)[:6]}")
    return old if old.exists() else None
