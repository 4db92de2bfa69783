"""Setting up a model's search: from what a user asks for, and from what came with the model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.config.files import SHIPPED, find_config, load_config, overridden, read_yaml
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.models.contract import Model, SearchSetup
from espnet_avsr.runtime.device import choose_device
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.store.folder import DECODE_CONFIG, NEURAL_LM, read_config
from espnet_avsr.store.loader import load_model

if TYPE_CHECKING:
    from espnet_avsr.search.interface import Search


@dataclass(frozen=True)
class Decoding:
    """A model and how to search it. It holds no weights, so it can be sent to a worker process."""

    model: str | Path
    options: SearchOptions
    checkpoint: str | None = None
    neural_lm: Path | None = None
    word_lm: WordLm | None = None
    device: str | None = None
    lang: str | None = None

    def with_hotwords(self, hotwords: tuple[str, ...]) -> "Decoding":
        return replace(self, options=replace(self.options, hotwords=self.options.hotwords + hotwords))

    def load(self) -> "Search":
        return self.search_of(load_model(self.model, self.lang, self.checkpoint))

    def search_of(self, model: Model) -> "Search":
        neural_lm = self._load_neural_lm(model) if self.options.search == "joint" else None
        return model.search(SearchSetup(self.options, self.device, self.word_lm, neural_lm))

    def _load_neural_lm(self, model: Model) -> Any:
        if self.neural_lm is None:
            return None
        from espnet_avsr.store.language_model import load_lm

        lm, lm_config = load_lm(self.neural_lm)
        if model.folder is None or lm_config["token_list"] != read_config(model.folder)["token_list"]:
            raise UserError(f"{shown(self.neural_lm)} has another token list than {model.name}")
        return lm.lm.to(choose_device(self.device))


@dataclass(frozen=True)
class SearchRequest:
    """What the user has asked of the search. `lm` is a file or "none"; None leaves the choice to the model."""

    lm: str | Path | None = None
    lexicon: str | Path | None = None
    config: str | Path | None = None
    arguments: str = ""
    device: str | None = None

    def decoding_for(self, model: Model) -> Decoding:
        """The model's own language model is fetched only if the search will use it."""
        user_lm = WordLm(Path(self.lm)) if self.lm and str(self.lm).lower() != "none" else None
        has_own_lm = self.lm is None and model.has_word_lm()
        options = self._options(model, with_word_lm=bool(user_lm) or has_own_lm)
        word_lm = user_lm
        if has_own_lm and options.search == "ngram" and not (word_lm := model.word_lm()):
            options = self._options(model, with_word_lm=False)
        if user_lm and options.search != "ngram":
            raise UserError("--lm needs the ngram search: start from conf/decode_ngram.yaml")
        if self.lexicon:
            if word_lm is None:
                raise UserError("--lexicon needs a word language model: give --lm FILE")
            word_lm = WordLm(word_lm.lm, Path(self.lexicon))
        neural_lm = model.search_file(NEURAL_LM) if self.lm is None else None
        return Decoding(model.name, options, neural_lm=neural_lm, word_lm=word_lm, device=self.device)

    def _options(self, model: Model, with_word_lm: bool) -> SearchOptions:
        file = find_config(Path(self.config)) if self.config else default_search_file(model, with_word_lm)
        options = SearchOptions.of(overridden(load_config(file), self.arguments, "--inference_args"))
        if options.tune:
            raise UserError("decode config key tune needs a valid set: tune in stage 12, and then use that experiment")
        return options


def default_search_file(model: Model, with_word_lm: bool) -> Path:
    """The decode config that came with the model, if it suits, and else a shipped one."""
    own = model.search_file(DECODE_CONFIG)
    if own and (read_yaml(own).get("search") == "ngram") == with_word_lm:
        return own
    return SHIPPED / f"decode_{'ngram' if with_word_lm else model.default_search}.yaml"
