"""The settings behind a result, read from the files that its training and decoding left in exp/."""

import json
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml
from espnet_avsr.io.digest import content_digest
from espnet_avsr.io.files import read_text
from espnet_avsr.io.progress import counted
from espnet_avsr.recipe.decode_stage import DECODING
from espnet_avsr.score.differences import Settings
from espnet_avsr.score.results import Result
from espnet_avsr.store.folder import CONFIG, TRAIN_CONFIG

# Options of the recipe, which the user's config does not hold.
_RECIPE_KEYS = ("lang", "roi_size", "pretrained_model")
# What is compared in a folder that has only ESPnet's full config, where most keys are bookkeeping.
_MAIN_KEYS = ("frontend", "encoder", "decoder", "optim", "scheduler", "max_epoch", "seed")


class RunSettings:
    """Reads each experiment's files once, however many results it has."""

    def __init__(self, exp_dir: Path, folders: dict[str, Path] | None = None) -> None:
        """`folders` gives the place of experiments that may lie outside `exp_dir`, by their names."""
        self._folders = folders or {}
        self._exp_dir = exp_dir
        self._training_settings: dict[str, Settings] = {}

    def read(self, result: Result) -> Settings:
        folder = self._folders.get(result.experiment, self._exp_dir / result.experiment)
        if result.experiment not in self._training_settings:
            self._training_settings[result.experiment] = self._read_training(folder)
        decoding_file = folder / result.decoding / result.subset / DECODING
        search = json.loads(read_text(decoding_file))["search"] if decoding_file.exists() else None
        return {
            **self._training_settings[result.experiment],
            "decode": search,
            "language model": result.language_model,
        }

    def _read_training(self, folder: Path) -> Settings:
        if not (folder / CONFIG).exists():  # a model that was trained elsewhere
            return {}
        full_config = read_yaml(folder / CONFIG)
        if (folder / TRAIN_CONFIG).exists():
            settings = read_yaml(folder / TRAIN_CONFIG)
        else:
            main_keys = [name for key in _MAIN_KEYS for name in (key, f"{key}_conf")]
            settings = {key: full_config.get(key) or None for key in main_keys}
        settings |= {key: full_config.get(key) for key in _RECIPE_KEYS}
        settings["seed"] = full_config.get("seed")
        if token_list := full_config.get("token_list"):
            settings["tokens"] = f"{len(token_list)} {full_config.get('token_type')}"
        settings["training data"] = self._describe_training_data(full_config)
        return settings

    def _describe_training_data(self, full_config: dict[str, Any]) -> str | None:
        """The number of utterances, and a hash of their ids and transcripts."""
        if not (shape_files := full_config.get("train_shape_file")):
            return None
        # The path is absolute, and the work folder may have moved since.
        *_, stats_dir, part, _ = Path(shape_files[0]).parts
        text_file = self._exp_dir / stats_dir / part / "text"
        if not text_file.exists():
            return None
        utterances = read_text(text_file).count("\n")
        return f"{counted(utterances, 'utterance')} ({content_digest(text_file)[:6]})"
