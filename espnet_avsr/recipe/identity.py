"""What makes two trainings the same: their data, their settings, and the content of the files that they start from."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml, write_yaml
from espnet_avsr.io.digest import digest, remembered_digest
from espnet_avsr.io.files import write_lines
from espnet_avsr.io.hub import DownloadError, current_revision, is_hub_name, split_revision
from espnet_avsr.models.families import untrained_model
from espnet_avsr.recipe.borrowing import Borrowed, borrowed_networks, weights_file
from espnet_avsr.recipe.erased import HEARD_NOISE, Marks
from espnet_avsr.recipe.lip_parts import LipParts
from espnet_avsr.store.folder import PRETRAINED, pretrained_confs
from espnet_avsr.store.migrations import IDENTITY, SOURCES, awaits_migration, migrate_identity, recorded_identities

HUB_REVISIONS = "hub_revisions.yaml"  # in exp/
# Keys that change how a training is logged, fed or ended, and not what it learns in an epoch.
_NOT_LEARNT = {
    "max_epoch",
    "num_workers",
    "max_cache_size",
    "valid_max_cache_size",
    "max_cache_fd",
    "log_interval",
    "log_level",
    "use_matplotlib",
    "use_tensorboard",
    "create_graph_in_tensorboard",
    "use_wandb",
    "num_att_plot",
    "detect_anomaly",
    "activation_checkpointing",
}


def what_is_learnt(config: dict[str, Any]) -> dict[str, Any]:
    """The settings whose change makes another model."""
    return {key: value for key, value in config.items() if key not in _NOT_LEARNT and not key.startswith("wandb_")}


def pinned(name: str, exp_dir: Path) -> str:
    """A hub name as `owner/model@revision`, at the revision that these experiments first used. Other names stay."""
    if not is_hub_name(name) or split_revision(name)[1]:
        return name
    file = exp_dir / HUB_REVISIONS
    revisions = read_yaml(file) if file.exists() else {}
    if name not in revisions:
        try:
            revisions[name] = current_revision(name)
        except DownloadError:  # loading the model will say so, if this run needs it
            return name
        write_yaml(file, revisions)
    return f"{name}@{revisions[name]}"


@dataclass
class TrainingSetup:
    """A training config with the files that it names. `config` names them in a way that works from anywhere."""

    config: dict[str, Any]
    borrowed: list[Borrowed]
    pretrained_model: Path | None
    lang: str
    unpinned_config: dict[str, Any]  # with hub names as the user gave them
    lip_parts: LipParts | None = None
    in_0_2: "TrainingSetup | None" = None  # what the same command trained in 0.2.0, if a shipped config has changed

    @classmethod
    def resolve(
        cls, config: dict[str, Any], exp_dir: Path, lang: str, pretrained_model: Path | None
    ) -> "TrainingSetup":
        unpinned_config = deepcopy(config)
        borrowed = borrowed_networks(unpinned_config, exp_dir / PRETRAINED, lang)
        config = deepcopy(unpinned_config)
        for conf in pretrained_confs(config).values():
            conf["name"] = pinned(conf["name"], exp_dir)
        return cls(config, borrowed, pretrained_model, lang, unpinned_config)

    @cached_property
    def noise_files(self) -> list[Path]:
        folder = (self.config.get("augment_conf") or {}).get("noise_folder")
        if not folder:
            return []
        from espnet_avsr.augment.noise import noise_files

        return noise_files(Path(str(folder)), "augment_conf.noise_folder")

    @cached_property
    def noise_digests(self) -> list[str]:
        return [remembered_digest(file) for file in self.noise_files]

    def identity(self, training_data: str) -> str:
        return digest(training_data, self._settings, self._weight_digests, self.noise_digests)

    def is_trained_in(self, folder: Path, training_data: str) -> bool:
        """Whether the experiment in `folder`, finished or not, is of this setup and data."""
        if not (folder / IDENTITY).exists():
            return False
        identity = self.identity(training_data)
        if identity in recorded_identities(folder):
            return True
        if not awaits_migration(folder):
            return False
        trained_noise = Marks(folder / HEARD_NOISE).read()
        if trained_noise and trained_noise != set(self.noise_digests):
            return False
        config = self._without_work_folder((self.in_0_2 or self).unpinned_config)
        return migrate_identity(folder, identity, training_data, config, self._weight_digests, self.noise_files)

    def record_in(self, folder: Path, training_data: str) -> None:
        """Marks a new experiment as being of this setup, and lists for people what it starts from."""
        if self.is_trained_in(folder, training_data):
            return
        networks = {key: conf["name"] for key, conf in pretrained_confs(self._settings).items()}
        sources = {
            "training_data": training_data,
            "pretrained_networks": networks,
            "initial_weights": self._weight_digests,
            "noise": digest(self.noise_digests) if self.noise_files else None,
        }
        write_yaml(folder / SOURCES, sources)
        write_lines(folder / IDENTITY, [self.identity(training_data)])

    @cached_property
    def _weight_digests(self) -> list[str]:
        files = [Path(str(source).split(":")[0]) for source in self.config.get("init_param") or []]
        if self.pretrained_model:
            files.append(weights_file(self.pretrained_model))
        return [remembered_digest(file) for file in files]

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """What is learnt, with no path in it: the content that a path names counts in its place."""
        settings = what_is_learnt(self._without_work_folder(self.config))
        for conf in pretrained_confs(settings).values():
            if Path(conf["name"]).is_absolute() and Path(conf["name"]).exists():
                conf["name"] = remembered_digest(Path(conf["name"]))
        if settings.get("init_param"):
            settings["init_param"] = [str(source).partition(":")[2] for source in settings["init_param"]]
        if self.noise_files:
            del settings["augment_conf"]["noise_folder"]
        if untrained_model(self.config).own_tokens:  # its tokens include the language
            settings["lang"] = self.lang
        if self.lip_parts:
            settings["lip_parts"] = self.lip_parts.identity()
        return settings

    def _without_work_folder(self, config: dict[str, Any]) -> dict[str, Any]:
        """A copy in which each borrowed network has only its folder's name, which is a digest of its source."""
        config = deepcopy(config)
        for network in self.borrowed:
            pretrained_confs(config)[network.key]["name"] = network.folder.name
        return config
