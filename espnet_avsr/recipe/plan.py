"""What a run's options mean: its sets, configs, and the names of its folders."""

import re
from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.augment.conditions import Condition, parse_set
from espnet_avsr.config.files import find_config, load_config, overridden, read_yaml
from espnet_avsr.io.digest import content_digest, digest, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.models.contract import TrainableModel
from espnet_avsr.models.families import untrained_model
from espnet_avsr.recipe.borrowing import Borrowed, borrowed_networks, config_of_stored, weights_file
from espnet_avsr.recipe.data_stage import has_own_data, is_synthetic
from espnet_avsr.recipe.options import CorpusOptions, DumpOptions, RunOptions
from espnet_avsr.recipe.step import stamp_of
from espnet_avsr.recipe.workdir import Workdir
from espnet_avsr.store.folder import CONFIG, PRETRAINED, default_checkpoint, pretrained_confs

if TYPE_CHECKING:
    from espnet_avsr.train.training import Training

_NOT_THE_MODEL = {"max_epoch", "num_workers", "max_cache_size", "log_interval", "log_level", "use_matplotlib"}
DATA_DIGEST = ".data"


@dataclass
class Plan:
    work: Workdir
    corpus: CorpusOptions
    dump: DumpOptions
    run: RunOptions
    cluster: Executor | None = None

    @property
    def train_set(self) -> str:
        return self.run.train_set + ("_sp" if self.dump.speed_perturb_factors else "")

    def made_from(self, name: str) -> tuple[str, tuple[Condition, ...]]:
        """The data dir behind a test set, and what is done to its clips. A data dir of that very name wins."""
        return (name, ()) if (self.work.data / name).is_dir() else parse_set(name)

    @property
    def sets(self) -> list[str]:
        return list(dict.fromkeys([self.train_set, *self._held_out]))

    @property
    def _held_out(self) -> list[str]:
        return [self.run.valid_set, *(self.made_from(name)[0] for name in self.run.test_sets)]

    def check_sets(self) -> None:
        if (name := self.run.train_set) in self._held_out:
            raise UserError(f"--train_set {name} cannot be a valid or test set too: copy its data dir to score it")

    @property
    def token_name(self) -> str:
        return "char" if self.run.token_type == "char" else f"bpe_{self.run.bpemode}{self.run.nbpe}"

    @property
    def token_dir(self) -> Path:
        return self.work.data / "token_list" / self.token_name

    @cached_property
    def config_file(self) -> Path:
        if self.run.pretrained_model and not self.run.asr_config:
            return self.run.pretrained_model
        train = self.work.data / self.run.train_set
        demo = self.corpus.corpus is None and (is_synthetic(train) or not has_own_data(self.work))
        default = "train_small.yaml" if demo else "train_avsr.yaml"
        return find_config(self.run.asr_config or Path("conf", default))

    @cached_property
    def _config_and_towers(self) -> tuple[dict[str, Any], list[Borrowed]]:
        read = config_of_stored if self.config_file == self.run.pretrained_model else load_config
        config = overridden(read(self.config_file), self.run.asr_args, "--asr_args")
        for key, value in config.items():
            if key.endswith("_conf") and not isinstance(value, dict | None):
                raise UserError(f"config key {key} needs keys and values, not {value!r}")
        return config, borrowed_networks(config, self.work.exp / PRETRAINED, self.corpus.lang)

    @property
    def config(self) -> dict[str, Any]:
        return self._config_and_towers[0]

    @property
    def model(self) -> TrainableModel:
        """The model that the config describes, to ask what it supports."""
        return untrained_model(self.config)

    @cached_property
    def training(self) -> "Training":
        from espnet_avsr.train.training import Training

        for tower in self._config_and_towers[1]:
            tower.extract()
        return Training(self.config, self.run.ngpu, self.run.pretrained_model)

    def training_data(self) -> str:
        """A digest of the clips, texts and tokens that this model learns from."""
        dumps = [(self.work.raw / name / DATA_DIGEST) for name in (self.train_set, self.run.valid_set)]
        tokens = content_digest(self.token_dir / "tokens.txt")
        return digest([*map(content_digest, dumps)], tokens, self.model.streams, self.dump.max_wav_duration)

    def training_noise(self) -> list[Path]:
        if not (folder := (self.config.get("augment_conf") or {}).get("noise_folder")):
            return []
        from espnet_avsr.augment.noise import noise_files

        return noise_files(Path(str(folder)), "augment_conf.noise_folder")

    def model_identity(self) -> str:
        files = [Path(str(source).split(":")[0]) for source in self.config.get("init_param") or []]
        files += [weights_file(self.run.pretrained_model)] if self.run.pretrained_model else []
        noises = [(file.name, file.stat().st_size) for file in self.training_noise()]
        settings = what_is_learnt(deepcopy(self.config))
        for tower in self._config_and_towers[1]:  # named by content, wherever the work folder is
            pretrained_confs(settings)[tower.key]["name"] = tower.folder.name
        return digest(self.training_data(), settings, [*map(remembered_digest, files)], noises)

    @property
    def stats_dir(self) -> Path:
        return self.work.exp / f"asr_stats_{self.token_name}_{self.training_data()[:6]}"

    @property
    def asr_dir(self) -> Path:
        name = as_tag(self.config_file.stem)[:60]
        return self.work.exp / f"asr_{self.run.asr_tag or f'{name}_{self.token_name}_{self.model_identity()[:6]}'}"

    @cached_property
    def search_file(self) -> Path:
        default = (
            "decode_ngram.yaml" if self.run.use_ngram or self.run.lm else f"decode_{self.model.default_search}.yaml"
        )
        return find_config(self.run.inference_config or Path("conf", default))

    @cached_property
    def search(self) -> dict[str, Any]:
        return overridden(load_config(self.search_file), self.run.inference_args, "--inference_args")

    @property
    def searches_words(self) -> bool:
        return self.search.get("search") == "ngram"

    def checkpoint(self) -> Path:
        folder, named = self.asr_dir, self.run.inference_asr_model
        if not (folder / CONFIG).exists() or not (named or stamp_of(folder)):
            raise UserError(f"{shown(folder)} has not been trained to the end yet: run from --stage 11")
        file = folder / (named or default_checkpoint(read_yaml(folder / CONFIG)))
        if not file.is_file():
            there = ", ".join(sorted(path.name for path in folder.glob("valid*.pth"))) or "no checkpoint"
            raise UserError(f"--inference_asr_model: {shown(file)} does not exist; the folder has {there}")
        return file


def what_is_learnt(config: dict[str, Any]) -> dict[str, Any]:
    """The settings whose change makes another model."""
    return {key: value for key, value in config.items() if key not in _NOT_THE_MODEL}


def as_tag(text: str) -> str:
    return re.sub(r"[^\w.]+", "_", text).strip("_")
