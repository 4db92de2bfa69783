"""What a run's options mean: its sets, its configs, its model, and the names of its folders."""

from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.augment.conditions import Condition, parse_set
from espnet_avsr.config.files import find_config, load_config, overridden, read_yaml
from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.models.contract import Model, TrainableModel
from espnet_avsr.models.families import untrained_model
from espnet_avsr.recipe.borrowing import config_of_stored
from espnet_avsr.recipe.data_stage import has_own_data, is_synthetic
from espnet_avsr.recipe.downloaded import Downloaded, as_tag
from espnet_avsr.recipe.identity import TrainingSetup
from espnet_avsr.recipe.lip_parts import LipParts, take_lip_parts
from espnet_avsr.recipe.options import CorpusOptions, DumpOptions, RunOptions
from espnet_avsr.recipe.step import stamp_of
from espnet_avsr.recipe.workdir import Workdir
from espnet_avsr.store.decoding import default_search_file
from espnet_avsr.store.folder import CONFIG, default_checkpoint
from espnet_avsr.store.loader import load_model, load_stored
from espnet_avsr.store.migrations import read_as_in_0_2

if TYPE_CHECKING:
    from espnet_avsr.train.training import Training

DATA_DIGEST = ".data"  # in dump/raw/<set>: a digest of its clips and transcripts
_EXPERIMENTS_NAMED = 10  # in an error message


@dataclass
class Plan:
    work: Workdir
    corpus: CorpusOptions
    dump: DumpOptions
    run: RunOptions
    cluster: Executor | None = None
    kept_config: dict[str, Any] | None = field(default=None, kw_only=True)  # of an experiment that 0.2.0 started

    @property
    def digests_file(self) -> Path:
        """Where this work folder's runs keep the content digests of their inputs."""
        return self.work.data / ".digests"

    # The sets

    @property
    def train_set(self) -> str:
        return self.run.train_set + ("_sp" if self.dump.speed_perturb_factors else "")

    @property
    def uses_train_set(self) -> bool:
        """False if the run only scores a model that the user has named, with no language model of its own."""
        if not self.run.names_its_model or self.run.use_lm or self.run.use_ngram:
            return True
        return not self.run.download_model and self.searches_words and not self.run.lm

    def is_train_set(self, name: str) -> bool:
        return self.uses_train_set and name == self.train_set

    @property
    def sets(self) -> list[str]:
        """The data dirs that stages 3 and 4 prepare. The training set comes first."""
        train_sets = [self.train_set] if self.uses_train_set else []
        return list(dict.fromkeys([*train_sets, *self._held_out_sets]))

    @property
    def has_valid_set(self) -> bool:
        """Scoring alone needs none, but babble draws on it if it is there."""
        return self.uses_train_set or (self.work.data / self.run.valid_set).is_dir()

    @property
    def _held_out_sets(self) -> list[str]:
        valid_sets = [self.run.valid_set] if self.has_valid_set else []
        return [*valid_sets, *(self.made_from(name)[0] for name in self.run.test_sets)]

    def made_from(self, name: str) -> tuple[str, tuple[Condition, ...]]:
        """The data dir behind a test set, and the corruptions of its clips. A data dir of that very name wins."""
        return (name, ()) if (self.work.data / name).is_dir() else parse_set(name)

    def check_crop_scale(self, model: Model) -> None:
        if "video" in model.streams and model.crop_scale != self.dump.crop_scale:
            scales = f"{model.crop_scale:g} eye distances wide, and the stored ones are {self.dump.crop_scale:g}"
            raise UserError(f"this model reads lip crops that are {scales}: run from --stage 3")

    def check_sets(self) -> None:
        name = self.run.train_set
        if name in self._held_out_sets and (self.uses_train_set or not self.run.download_model):
            raise UserError(f"--train_set {name} cannot be a valid or test set too: copy its data dir to score it")

    # Training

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
        is_demo = self.corpus.corpus is None and (is_synthetic(train) or not has_own_data(self.work))
        default = "train_small.yaml" if is_demo else "train_avsr.yaml"
        return find_config(self.run.asr_config or Path("conf", default))

    @cached_property
    def _config_and_lip_parts(self) -> tuple[dict[str, Any], LipParts | None]:
        config = self.read_config()
        for key, value in config.items():
            if key.endswith("_conf") and not isinstance(value, dict | None):
                raise UserError(f"config key {key} needs keys and values, not {value!r}")
        return config, take_lip_parts(config) if untrained_model(config).adds_lips else None

    @property
    def config_as_given(self) -> dict[str, Any]:
        """The training config, before the models that it names are looked up."""
        return self._config_and_lip_parts[0]

    @property
    def lip_parts(self) -> LipParts | None:
        """Where the base and the lip reader come from, if the model adds lips to a recogniser."""
        return self._config_and_lip_parts[1]

    def read_config(self) -> dict[str, Any]:
        read = config_of_stored if self.config_file == self.run.pretrained_model else load_config
        return overridden(read(self.config_file), self.run.asr_args, "--asr_args")

    @cached_property
    def setup(self) -> TrainingSetup:
        context = (self.work.exp, self.corpus.lang, self.run.pretrained_model)
        setup = replace(TrainingSetup.resolve(self.config_as_given, *context), lip_parts=self.lip_parts)
        if self.config_file != self.run.pretrained_model and self.config_file.is_file():
            in_0_2 = load_config(self.config_file, read_as_in_0_2)
            if not self.lip_parts and in_0_2 != load_config(self.config_file):
                setup.in_0_2 = TrainingSetup.resolve(overridden(in_0_2, self.run.asr_args, "--asr_args"), *context)
        return setup

    @property
    def config(self) -> dict[str, Any]:
        return self.kept_config or self.setup.config

    @property
    def model(self) -> TrainableModel:
        """The model that the config describes, to ask what it supports."""
        return untrained_model(self.config_as_given)

    @cached_property
    def training(self) -> "Training":
        from espnet_avsr.train.training import Training

        for network in self.setup.borrowed:
            network.extract()
        return Training(self.config, self.run.ngpu, self.run.pretrained_model)

    def training_data(self) -> str:
        """A digest of the clips, transcripts and tokens that this model learns from."""
        dumps = [content_digest(self.work.raw / name / DATA_DIGEST) for name in (self.train_set, self.run.valid_set)]
        tokens = content_digest(self.token_dir / "tokens.txt")
        return digest(dumps, tokens, self.model.streams, self.dump.max_wav_duration)

    def model_identity(self) -> str:
        return self.setup.identity(self.training_data())

    @property
    def stats_dir(self) -> Path:
        return self.work.exp / f"asr_stats_{self.token_name}_{self.training_data()[:6]}"

    @property
    def asr_dir(self) -> Path:
        """The experiment's folder, which also holds its results."""
        if self.downloaded:
            return self.downloaded.folder
        if self.run.asr_exp:
            return self.run.asr_exp
        if self.run.asr_tag:
            return self.work.exp / f"asr_{self.run.asr_tag}"
        prefix = f"asr_{as_tag(self.config_file.stem)[:60]}_{self.token_name}_"
        folder = self.work.exp / f"{prefix}{self.model_identity()[:6]}"
        if folder.exists():
            return folder
        # An earlier release may have given the same experiment another hash.
        namesakes = sorted(self.work.exp.glob(f"{prefix}??????"))
        return next((other for other in namesakes if self.setup.is_trained_in(other, self.training_data())), folder)

    # Decoding

    @cached_property
    def downloaded(self) -> Downloaded | None:
        name = self.run.download_model
        return Downloaded.find(name, self.corpus.lang, self.work.exp) if name else None

    @cached_property
    def trained_model(self) -> Model:
        """The model that stage 12 decodes with, to ask what it supports. Its weights are not read."""
        if self.downloaded:
            return self.downloaded.load()
        return load_stored(self.asr_dir, self.checkpoint().name)

    @cached_property
    def model_with_own_search(self) -> Model | None:
        """A model from elsewhere whose decode config and language model stage 12 uses by default.

        It is the downloaded model, or a base with a word n-gram that was not tuned before lips were added to it.
        """
        if self.downloaded:
            return self.trained_model
        if self.run.names_its_model or not (self.lip_parts and self.lip_parts.base_name and self.model.has_ctc):
            return None
        base = load_model(self.lip_parts.base_name, self.corpus.lang)
        return base if base.has_word_lm() else None

    @cached_property
    def search_file(self) -> Path:
        if self.run.inference_config:
            return find_config(self.run.inference_config)
        if self.run.use_ngram or self.run.lm:
            return find_config(Path("conf", "decode_ngram.yaml"))
        if own := self.model_with_own_search:
            return default_search_file(own, own.word_lm() is not None)
        model = self.trained_model if self.run.names_its_model else self.model
        return find_config(Path("conf", f"decode_{model.default_search}.yaml"))

    @cached_property
    def search(self) -> dict[str, Any]:
        return overridden(load_config(self.search_file), self.run.inference_args, "--inference_args")

    @property
    def searches_words(self) -> bool:
        return self.search.get("search") == "ngram"

    def checkpoint(self) -> Path:
        """The weights of the experiment that stage 12 decodes with."""
        folder = self.asr_dir
        named = self.run.inference_asr_model
        if not (folder / CONFIG).exists() or not (named or stamp_of(folder)):
            raise UserError(self._why_no_model(folder))
        file = folder / (named or default_checkpoint(read_yaml(folder / CONFIG)))
        if not file.is_file():
            there = ", ".join(sorted(path.name for path in folder.glob("valid*.pth"))) or "no checkpoint"
            raise UserError(f"--inference_asr_model: {shown(file)} does not exist; the folder has {there}")
        return file

    def _why_no_model(self, folder: Path) -> str:
        if (folder / CONFIG).exists():
            problem = f"{shown(folder)} has not been trained to the end yet"
        elif self.run.asr_exp or self.run.asr_tag:
            problem = f"{shown(folder)} holds no model"
        else:
            problem = "no model has been trained with these options and data"
        fix = "run without --skip_train" if self.run.skip_train else "run from --stage 11"
        trained = [file.parent for file in self.work.exp.glob(f"asr_*/{CONFIG}") if stamp_of(file.parent)]
        if not trained:
            return f"{problem}: {fix}"
        trained.sort(key=lambda each: (each / CONFIG).stat().st_mtime, reverse=True)
        names = ", ".join(shown(each) for each in trained[:_EXPERIMENTS_NAMED])
        if len(trained) > _EXPERIMENTS_NAMED:
            names += f" and {len(trained) - _EXPERIMENTS_NAMED} older ones"
        return f"{problem}: {fix}, or give --asr_exp with an experiment that exists: {names}"
