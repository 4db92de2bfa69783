"""The model of `--download_model`: any that `transcribe` takes, to be scored on the recipe's test sets."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espnet_avsr.io.digest import digest, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder
from espnet_avsr.models.contract import Model
from espnet_avsr.models.onnx import OnnxExport
from espnet_avsr.models.published import MODEL, TOKENS, PublishedModel
from espnet_avsr.recipe.borrowing import weights_file
from espnet_avsr.recipe.identity import pinned
from espnet_avsr.search.options import WordLm
from espnet_avsr.store.archive import unpack
from espnet_avsr.store.folder import NEURAL_LM, is_stored_model
from espnet_avsr.store.loader import load_model

_UNPACKED = "model"


@dataclass(frozen=True)
class Downloaded:
    source: str  # what any worker can give to `load_model`
    lang: str | None
    key: str  # a digest of its content, or of its hub name and revision
    folder: Path  # for its results

    @classmethod
    def find(cls, name: str, corpus_lang: str, exp_dir: Path) -> "Downloaded":
        path = Path(name).expanduser()
        # The published layout has no English model, so there the default language is taken.
        lang = None if corpus_lang == "en" and PublishedModel.named(name, None) else corpus_lang
        if path.exists():
            source = str(path.resolve())
            label = Path(source).name.removesuffix(".zip").removeprefix("asr_")
        else:
            source = name if PublishedModel.named(name, lang) else pinned(name, exp_dir)
            label = name
        key = digest(_content_of(source, lang), lang)
        folder = exp_dir / f"asr_{as_tag(label)[:60]}_{key[:6]}"
        if path.is_file() and is_stored_model(path):  # workers need its files too, so no temporary folder will do
            if not (folder / _UNPACKED).exists():
                with atomic_folder(folder / _UNPACKED) as partial:
                    unpack(path, partial)
            source = str(folder / _UNPACKED)
        return cls(source, lang, key, folder)

    def load(self) -> Model:
        return load_model(self.source, self.lang)


def own_language_models(
    model: Model, search: dict[str, Any], lexicon: Path | None
) -> tuple[Path | None, WordLm | None, list[str]]:
    """Of the language models that came with it, the one that `search` uses, as `language_models` gives it."""
    kind = search.get("search", "joint")
    if kind == "joint" and (neural_lm := model.search_file(NEURAL_LM)):
        return neural_lm, None, [remembered_digest(neural_lm)]
    if kind != "ngram":
        return None, None, []
    if (word_lm := model.word_lm()) is None:
        raise UserError(f"{model.name} has no word n-gram for the ngram search: give --lm FILE or --use_ngram true")
    word_lm = WordLm(word_lm.lm, lexicon or word_lm.lexicon)
    return None, word_lm, [remembered_digest(file) for file in word_lm.files]


def as_tag(text: str) -> str:
    """The text as part of a folder's name."""
    return re.sub(r"[^\w.]+", "_", text).strip("_")


def _content_of(source: str, lang: str | None) -> object:
    path = Path(source)
    if is_stored_model(path):
        return remembered_digest(weights_file(path))
    if published := PublishedModel.named(source, lang):
        return [remembered_digest(published.file(name)) for name in (TOKENS, MODEL)]
    return remembered_digest(OnnxExport.find_folder(path) or path) if path.exists() else source
