"""The keys of a decode config."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from espnet_avsr.io.errors import UserError

_OWN_KEYS = {
    "joint": {"beam_size", "ctc_weight", "penalty", "maxlenratio", "minlenratio", "lm_weight"},
    "greedy": {"precision"},
    "ngram": {"beam_size", "lm_weight", "word_score", "sil_score", "beam_size_token", "beam_threshold"}
    | {"sure_blank", "tune", "precision"},
}


@dataclass(frozen=True)
class SearchOptions:
    beam_size: int = 10
    ctc_weight: float = 0.3
    penalty: float = 0.0
    maxlenratio: float = 0.0
    minlenratio: float = 0.0
    batch_size: int = 8
    without: Literal["audio", "video"] | None = None  # decode as if this stream were missing
    search: Literal["joint", "greedy", "ngram"] = "joint"
    lm_weight: float = 0.3
    word_score: float = 1.0
    sil_score: float = -0.2
    beam_size_token: int = 20
    beam_threshold: float = 15.0
    sure_blank: float = 0.999
    tune: bool = False
    precision: Literal["auto", "fp32"] = "auto"  # auto runs wav2vec2 towers in bf16 where the hardware has it

    def __post_init__(self) -> None:
        if min(self.beam_size, self.batch_size, self.beam_size_token) < 1 or not 0 <= self.ctc_weight <= 1:
            raise ValueError("the beam sizes and batch_size must be at least 1, and ctc_weight between 0 and 1")
        if not 0.5 <= self.sure_blank <= 1:
            raise ValueError("sure_blank must be between 0.5 and 1")

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "SearchOptions":
        from espnet_avsr.config.construct import construct  # slow to import

        options = construct(cls, config, "inference_config")
        if idle := sorted(config.keys() - _OWN_KEYS[options.search] - {"search", "batch_size", "without"}):
            fix = f"start from conf/decode_{options.search.replace('joint', 'avsr')}.yaml"
            raise UserError(f"decode config key {idle[0]} has no effect in the {options.search} search: {fix}")
        return options


@dataclass(frozen=True)
class WordLm:
    """A KenLM model, ARPA or binary. An ARPA file needs no lexicon."""

    lm: Path
    lexicon: Path | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> "WordLm":
        return cls(folder / "lm.bin", folder / "words.lst")

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.lm, self.lexicon) if file]
