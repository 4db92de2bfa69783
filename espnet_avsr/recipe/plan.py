"""What a run's options mean: its sets, configs, and the names of its folders."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.noise import noise_files
from espnet_avsr.model.config import find_config, load_config, overridden, read_yaml
from espnet_avsr.model.experiment import default_checkpoint, streams_of
from espnet_avsr.recipe.data_stage import has_own_data, is_synthetic
from espnet_avsr.recipe.options import CorpusOptions, DumpOptions, RunOptions
from espnet_avsr.recipe.step import stamp_of
from espnet_avsr.recipe.workdir import Workdir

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

    @property
    def train_set(self) -> str:
        return self.run.train_set + ("_sp" if self.dump.speed_perturb_factors else "")

    @property
    def sets(self) -> list[str]:
        return list(dict.fromkeys([self.train_set, self.run.valid_set, *self.run.test_sets]))

    @property
    def token_name(self) -> str:
        return "char" if self.run.token_type == "char" else f"bpe_{self.run.bpemode}{self.run.nbpe}"

    @property
    def token_dir(self) -> Path:
        return self.work.data / "token_list" / self.token_name

    @cached_property
    def config_file(self) -> Path:
        train = self.work.data / self.run.train_set
        demo = self.corpus.corpus is None and (is_synthetic(train) or not has_own_data(self.work))
        default = "train_small.yaml" if demo else "train_avsr.yaml"
        return find_config(self.run.asr_config or Path("conf", default))

    @cached_property
    def config(self) -> dict[str, Any]:
        config = overridden(load_config(self.config_file), self.run.asr_args, "--asr_args")
        for key, value in config.items():
            if key.endswith("_conf") and not isinstance(value, dict | None):
                raise UserError(f"config key {key} needs keys and values, not {value!r}")
        # A model is used from other folders too.
        for branch in (config.get("frontend_conf") or {}).values():
            if isinstance(branch, dict) and Path(str(branch.get("name"))).expanduser().is_dir():
                branch["name"] = str(Path(branch["name"]).expanduser().resolve())
        return config

    @cached_property
    def training(self) -> "Training":
        from espnet_avsr.train.training import Training

        return Training(self.config, self.run.ngpu)

    def training_data(self) -> str:
        """A digest of the clips, texts and tokens that this model learns from."""
        dumps = [(self.work.raw / name / DATA_DIGEST) for name in (self.train_set, self.run.valid_set)]
        tokens = content_digest(self.token_dir / "tokens.txt")
        return digest([*map(content_digest, dumps)], tokens, streams_of(self.config), self.dump.max_wav_duration)

    def model_identity(self) -> str:
        settings = {key: value for key, value in self.config.items() if key not in _NOT_THE_MODEL}
        files = [Path(str(source).split(":")[0]) for source in self.config.get("init_param") or []]
        folder = (self.config.get("augment_conf") or {}).get("noise_folder")
        noises = [(file.name, file.stat().st_size) for file in noise_files(Path(str(folder)))] if folder else []
        return digest(self.training_data(), settings, [content_digest(file) for file in files], noises)

    @property
    def stats_dir(self) -> Path:
        return self.work.exp / f"asr_stats_{self.token_name}_{self.training_data()[:6]}"

    @property
    def asr_dir(self) -> Path:
        tag = self.run.asr_tag or f"{_as_tag(self.config_file.stem)}_{self.token_name}_{self.model_identity()[:6]}"
        return self.work.exp / f"asr_{tag}"

    @cached_property
    def search(self) -> dict[str, Any]:
        config = load_config(find_config(self.run.inference_config))
        return overridden(config, self.run.inference_args, "--inference_args")

    def checkpoint(self) -> Path:
        folder, named = self.asr_dir, self.run.inference_asr_model
        if not (folder / "config.yaml").exists() or not (named or stamp_of(folder)):
            raise UserError(f"{shown(folder)} has not been trained to the end yet: run from --stage 11")
        file = folder / (named or default_checkpoint(read_yaml(folder / "config.yaml")))
        if not file.is_file():
            there = ", ".join(sorted(path.name for path in folder.glob("valid*.pth"))) or "no checkpoint"
            raise UserError(f"--inference_asr_model: {shown(file)} does not exist; the folder has {there}")
        return file

    @property
    def decode_dir(self) -> Path:
        words = [self.run.inference_config.stem, _as_tag(self.run.inference_args)[:40]]
        return self.asr_dir / "_".join([*filter(None, words), digest(self.search, self.checkpoint().name)[:6]])


def _as_tag(text: str) -> str:
    return re.sub(r"[^\w.]+", "_", text).strip("_")
