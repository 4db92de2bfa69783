"""The keys of a decode config."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from espnet_avsr.io.errors import UserError

_COMMON_KEYS = {"search", "batch_size", "without", "hotwords", "hotword_weight"}
_NGRAM_SCORES = {"lm_weight", "word_score", "sil_score", "tune"}
_OWN_KEYS = {
    "joint": {"beam_size", "ctc_weight", "penalty", "maxlenratio", "minlenratio", "lm_weight"},
    "greedy": {"precision"},
    "ngram": {"beam_size", "beam_size_token", "beam_threshold", "sure_blank", "precision", *_NGRAM_SCORES},
    "whisper": {"beam_size", "window", "precision"},
}


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    search: Literal["joint", "greedy", "ngram", "whisper"] = "joint"
    batch_size: int = 8
    without: Literal["audio", "video"] | None = None  # decode as if this stream were missing
    hotwords: tuple[str, ...] = ()
    hotword_weight: float = 1.0  # scales the bonus for hotwords
    precision: Literal["auto", "int8", "fp32"] = "auto"  # auto uses fewer bits where the hardware gains by it
    beam_size: int = 10
    lm_weight: float = 0.3

    # The joint search, with ESPnet's names.
    ctc_weight: float = 0.3
    penalty: float = 0.0
    maxlenratio: float = 0.0
    minlenratio: float = 0.0

    # The n-gram search, with flashlight's names.
    word_score: float = 1.0
    sil_score: float = -0.2
    beam_size_token: int = 20
    beam_threshold: float = 15.0
    sure_blank: float = 0.999  # a run of frames whose blank is this probable counts as one frame
    tune: bool = False  # stage 12 chooses lm_weight and word_score on the valid set

    # Whisper.
    window: Literal["short", "whole"] = "short"

    def __post_init__(self) -> None:
        if min(self.beam_size, self.batch_size, self.beam_size_token) < 1 or not 0 <= self.ctc_weight <= 1:
            raise ValueError("the beam sizes and batch_size must be at least 1, and ctc_weight between 0 and 1")
        if not 0.5 <= self.sure_blank <= 1:
            raise ValueError("sure_blank must be between 0.5 and 1")
        if self.hotword_weight < 0:
            raise ValueError("hotword_weight cannot be negative")
        # YAML gives a list, and the options must be hashable.
        object.__setattr__(self, "hotwords", tuple(word.strip() for word in self.hotwords if word.strip()))

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "SearchOptions":
        from espnet_avsr.config.construct import construct  # slow to import

        options = construct(cls, config, "inference_config")
        if unused := sorted(config.keys() - _OWN_KEYS[options.search] - _COMMON_KEYS):
            fix = f"start from conf/decode_{options.search.replace('joint', 'avsr')}.yaml"
            raise UserError(f"decode config key {unused[0]} has no effect in the {options.search} search: {fix}")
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
