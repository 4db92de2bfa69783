"""Telling what kind of model a name stands for, and loading it as a recogniser."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from espnet_avsr.align.boundaries import FILE, Boundaries
from espnet_avsr.config.files import SHIPPED, find_config, load_config, overridden, read_yaml
from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.media.source import MAX_PIECE_SECONDS
from espnet_avsr.search.ctc import CtcSearch
from espnet_avsr.search.interface import ModelInfo, Search
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.store.folder import DECODE_CONFIG, NEURAL_LM, NGRAM, TIMING, is_stored_model, opened
from espnet_avsr.store.onnx import FACTS, GRAPH, load_onnx
from espnet_avsr.store.published import LEXICON, LM, OTHER_MODELS, PublishedModel

type Kind = Literal["stored", "onnx", "whisper", "ctc"] | PublishedModel


@dataclass(frozen=True)
class SearchRequest:
    """What the user has asked of the search. `lm` is a file, or "none"; None leaves it to the model."""

    lm: str | Path | None = None
    lexicon: str | Path | None = None
    config: str | Path | None = None
    arguments: str = ""

    @property
    def _without_lm(self) -> bool:
        return self.lm in ("none", "None", "NONE")

    def settle(self, plain: str, own: WordLm | None, packed: Path | None = None) -> tuple[SearchOptions, WordLm | None]:
        """`plain` names the model's search without a word LM. `own` and `packed` are the LM and config it came with."""
        word_lm = None if self._without_lm else WordLm(Path(self.lm)) if self.lm else own
        if self.lexicon and not word_lm:
            raise UserError("--lexicon needs a word language model: give --lm FILE")
        if word_lm and self.lexicon:
            word_lm = WordLm(word_lm.lm, Path(self.lexicon))
        if self.config:
            config = load_config(find_config(Path(self.config)))
        elif packed and packed.exists() and (read_yaml(packed).get("search") == "ngram") == bool(word_lm):
            config = read_yaml(packed)
        else:
            config = load_config(SHIPPED / f"decode_{'ngram' if word_lm else plain}.yaml")
        options = SearchOptions.of(overridden(config, self.arguments, "--inference_args"))
        if options.tune:
            raise UserError("decode config key tune needs a valid set: tune in stage 12, and use its pack")
        if self.lm and word_lm and options.search != "ngram":
            raise UserError("--lm needs the ngram search: start from conf/decode_ngram.yaml")
        return options, word_lm


def kind_of(model: str, lang: str | None) -> Kind:
    path = Path(model).expanduser()
    if is_stored_model(path):
        return "stored"
    if onnx_folder(path):
        return "onnx"
    if release := PublishedModel.named(model, lang):
        return release
    on_the_hub = (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model) and not Path(path.parts[0]).exists() and path.suffix != ".zip"
    )
    if not (on_the_hub or (path / "config.json").is_file()):
        raise UserError(f"{model} {'is not a trained model' if path.exists() else 'does not exist'}; {OTHER_MODELS}")
    from transformers import PretrainedConfig

    try:
        model_type = PretrainedConfig.get_config_dict(model)[0].get("model_type")
    except Exception as error:  # the hub and the network have errors of their own
        raise UserError(f"cannot download {model} ({first_line(error)[:60]}); {OTHER_MODELS}") from None
    if model_type in (None, "") and on_the_hub:  # a release's config.json is a list of its files
        return PublishedModel(lang or "kk", repo=model)
    return "whisper" if model_type == "whisper" else "ctc"


def onnx_folder(path: Path) -> Path | None:
    """That of an export, given as its folder, its graph or the Triton repository that holds it."""
    places = [path.parent] if path.name == GRAPH else [path, path / "1", *sorted(path.glob("*/1"))]
    return next((place for place in places if (place / FACTS).is_file()), None)


def load_search(model: str, lang: str | None, search: SearchRequest) -> tuple[Search, Boundaries | None]:
    kind, path = kind_of(model, lang), Path(model).expanduser()
    if kind == "stored":
        from espnet_avsr.store.stored import Decoding

        with opened(path) as folder:
            options, word_lm = search.settle("avsr", own_word_lm(folder), folder / DECODE_CONFIG)
            neural = folder / NEURAL_LM if (folder / NEURAL_LM).is_dir() and search.lm is None else None
            return Decoding(folder, options, None, neural, word_lm, None, timed=True).load(), _boundaries(folder)
    if kind == "onnx" and (folder := onnx_folder(path) or path):
        options, word_lm = search.settle("greedy", own_word_lm(folder), folder / DECODE_CONFIG)
        return CtcSearch(load_onnx(folder), options, word_lm), _boundaries(folder)
    return _foreign(kind, model, lang, search), None


def own_word_lm(folder: Path) -> WordLm | None:
    files = WordLm.in_folder(folder / NGRAM)
    return WordLm(*(file for file in files.files if file.exists())) if files.lm.exists() else None


def _foreign(kind: Kind, model: str, lang: str | None, search: SearchRequest) -> Search:
    from espnet_avsr.runtime.device import device_for
    from espnet_avsr.store.waveform import WaveformCtc

    if isinstance(kind, PublishedModel):
        kind.tokens()  # the smallest file, so that a download that cannot work fails at once
        lm = kind.find(LM) if search.lm is None else None
        options, word_lm = search.settle("greedy", WordLm(lm, kind.find(LEXICON)) if lm else None)
        net = WaveformCtc.of_release(kind, as_published=options.precision == "fp32")
        return CtcSearch(net.acoustic(options.precision, device_for(None)), options, word_lm)
    options, word_lm = search.settle("greedy", None)
    if kind == "ctc":
        net = WaveformCtc.of_transformers(model, lang or "kk")
        return CtcSearch(net.acoustic(options.precision, device_for(None)), options, word_lm)
    from espnet_avsr.models.whisper import Whisper
    from espnet_avsr.search.whisper import WhisperSearch

    whisper = Whisper(model, [], lang := lang or "kk", MAX_PIECE_SECONDS).to(device_for(None)).eval()
    return WhisperSearch(whisper, ModelInfo(lang=lang), options, timed=True)


def _boundaries(folder: Path) -> Boundaries | None:
    return Boundaries.load(file) if (file := folder / TIMING / FILE).exists() else None
