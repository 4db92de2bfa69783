"""The one loader: from what a user calls a model to an object that keeps the model contract."""

import json
import os
import shutil
import tempfile
import weakref
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.io.hub import DownloadError, download_repository, find_file, is_hub_name
from espnet_avsr.models.contract import Model, TrainableModel
from espnet_avsr.models.ctc import PublishedCtc, TransformersCtc
from espnet_avsr.models.families import family_of
from espnet_avsr.models.onnx import OnnxExport
from espnet_avsr.models.published import OTHER_MODELS, PublishedModel
from espnet_avsr.models.whisper import Whisper
from espnet_avsr.store.archive import unpack
from espnet_avsr.store.folder import CONFIG, is_pack, is_stored_model, read_config, weights_file

_TRANSFORMERS_CONFIG = "config.json"


def load_model(model: str | os.PathLike[str], lang: str | None = None, checkpoint: str | None = None) -> Model:
    """Load any model. Its weights are read when they are first needed.

    model: an experiment folder, a pack, an export, the published Kazakh-Russian models, or a CTC or Whisper model of
        transformers; as a path, or as a hub name.
    lang: for a model that has several languages.
    checkpoint: a file of an experiment folder, in place of the average of its best epochs.
    """
    loaded = _load_by_kind(os.fspath(model), lang, checkpoint)
    if lang:
        loaded.choose_language(lang)
    return loaded


def _load_by_kind(name: str, lang: str | None, checkpoint: str | None) -> Model:
    path = Path(name).expanduser()
    if is_stored_model(path):
        return load_stored(path, checkpoint)
    if export := OnnxExport.find_folder(path):
        return OnnxExport(export)
    if published := PublishedModel.named(name, lang):
        return PublishedCtc(published, name)
    if (path / _TRANSFORMERS_CONFIG).is_file():
        return _load_pretrained(str(path), path / _TRANSFORMERS_CONFIG, lang)
    if not is_hub_name(name):
        raise UserError(f"{name} {'is not a trained model' if path.exists() else 'does not exist'}; {OTHER_MODELS}")
    try:
        return _load_from_hub(name, lang)
    except DownloadError as error:
        raise UserError(f"{error}; {OTHER_MODELS}") from None


def load_stored(path: Path, checkpoint: str | None = None) -> TrainableModel:
    """A model that the recipe trained. A pack stays unpacked in the temporary folder while the object lives."""
    if not is_stored_model(path):
        raise UserError(f"{shown(path)} is neither a pack nor an exp/asr_<tag> folder")
    if path.is_dir():
        return _load_folder(path, shown(path), checkpoint)
    folder = Path(tempfile.mkdtemp())
    try:
        unpack(path, folder)
        model = _load_folder(folder, shown(path))
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(model, shutil.rmtree, folder, ignore_errors=True)
    return model


def _load_folder(folder: Path, name: str, checkpoint: str | None = None) -> TrainableModel:
    config = read_config(folder, name)
    return family_of(config)(config, name, folder, weights_file(folder, config, checkpoint))


def _load_from_hub(name: str, lang: str | None) -> Model:
    if config := find_file(name, _TRANSFORMERS_CONFIG):
        return _load_pretrained(name, config, lang)
    if find_file(name, CONFIG) and is_pack(folder := download_repository(name)):
        return _load_folder(folder, name)
    raise UserError(f"{name} is neither a pack nor a model of transformers; {OTHER_MODELS}")


def _load_pretrained(name: str, config_file: Path, lang: str | None) -> Model:
    try:
        model_type = json.loads(read_text(config_file)).get("model_type")
    except (ValueError, AttributeError):
        raise UserError(f"the {_TRANSFORMERS_CONFIG} of {name} is damaged: download it again") from None
    if model_type == "whisper":
        return Whisper.pretrained(name)
    if not model_type and is_hub_name(name):  # in the published layout, config.json only lists the files
        return PublishedCtc(PublishedModel(lang or "kk", repo=name), name)
    return TransformersCtc(name, lang or "kk")
