"""Decoding with any CTC model, greedily or with a word n-gram."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.search.greedy import biased_path, greedy_path
from espnet_avsr.search.hotwords import HotwordBias, in_model_letters
from espnet_avsr.search.interface import Hypothesis, ModelInfo, Posteriors
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.search.word_search import WordSearch
from espnet_avsr.text.tokens import SPACE, joined

_IMPOSSIBLE = -1e4
_HOTWORD_WEIGHT = 1.5


@dataclass(frozen=True)
class AcousticModel:
    """A CTC model of any origin. `log_probs` gives (T, V) for each clip. `split` spells a word in subword tokens."""

    info: ModelInfo
    tokens: Sequence[str]
    blank: int
    log_probs: Callable[[Sequence[Clip]], list[np.ndarray]]
    split: Callable[[str], list[str]] | None = None
    rate: float = ENCODER_RATE


class CtcSearch:
    def __init__(self, acoustic: AcousticModel, options: SearchOptions, word_lm: WordLm | None) -> None:
        self.info, self.batch_size = acoustic.info.without(options.without), options.batch_size
        self._acoustic = acoustic
        self._spaces = [number for number, token in enumerate(acoustic.tokens) if token == SPACE]
        self.words: WordSearch | None = None
        self._hotwords: HotwordBias | None = None
        hotwords = in_model_letters(options.hotwords, acoustic.tokens, self.info.lang)
        if options.search not in ("greedy", "ngram"):
            fix = "use conf/decode_greedy.yaml or conf/decode_ngram.yaml"
            raise UserError(f"the {options.search} search does not suit this model: {fix}")
        if options.search == "ngram":
            if word_lm is None:
                raise UserError("the ngram search needs a word language model: give --lm FILE")
            self.words = WordSearch(acoustic.tokens, acoustic.blank, acoustic.split, word_lm, options, hotwords)
        elif hotwords:
            self._hotwords = HotwordBias(hotwords, acoustic.tokens, _HOTWORD_WEIGHT * options.hotword_weight)

    def decode(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        return [self.search(each) if each else Hypothesis() for each in self.posteriors(clips)]

    def posteriors(self, clips: Sequence[Clip]) -> list[Posteriors | None]:
        """None for a clip with no stream."""
        model, usable = self._acoustic, [clip for clip in clips if not clip.is_empty]
        log_probs = map(self._with_one_space, model.log_probs(usable) if usable else [])
        return [
            None if clip.is_empty else Posteriors(next(log_probs), model.rate, model.tokens, model.blank)
            for clip in clips
        ]

    def search(self, posteriors: Posteriors) -> Hypothesis:
        log_probs, text = posteriors.log_probs, None
        if self.words:
            text, ids, score = self.words.search(log_probs)
        elif self._hotwords:
            ids, score = biased_path(log_probs, posteriors.blank, self._hotwords)
        else:
            ids, score = greedy_path(log_probs, posteriors.blank)
        tokens = tuple(posteriors.vocabulary[token] for token in ids)
        return Hypothesis(joined(tokens) if text is None else text, tokens, ids, score, posteriors)

    def _with_one_space(self, log_probs: np.ndarray) -> np.ndarray:
        """The published models mark a pause with `_`, where others have `|`."""
        if len(self._spaces) > 1:
            log_probs[:, self._spaces[0]] = log_probs[:, self._spaces].max(1)
            log_probs[:, self._spaces[1:]] = _IMPOSSIBLE
        return log_probs
