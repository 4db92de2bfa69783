"""Any CTC model as a recogniser, searched greedily or with a word n-gram."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.search.interface import Hypothesis, ModelInfo, Posteriors
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.text.tokens import SPACE, joined

_NEVER = -1e4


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
        self._acoustic, self.words = acoustic, None
        self._spaces = [number for number, token in enumerate(acoustic.tokens) if token == SPACE]
        if options.search == "joint":
            raise UserError("this model has only a CTC head: use conf/decode_greedy.yaml or conf/decode_ngram.yaml")
        if options.search == "ngram":
            from espnet_avsr.search.word_search import WordSearch

            if word_lm is None:
                raise UserError("the ngram search needs a word language model: give --lm FILE")
            self.words = WordSearch(acoustic.tokens, acoustic.blank, acoustic.split, word_lm, options)

    def decode(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        return [self.search(each) if each else Hypothesis() for each in self.posteriors(clips)]

    def posteriors(self, clips: Sequence[Clip]) -> list[Posteriors | None]:
        model, usable = self._acoustic, [clip for clip in clips if not clip.is_empty]
        found = map(self._with_one_space, model.log_probs(usable) if usable else [])
        return [None if c.is_empty else Posteriors(next(found), model.rate, model.tokens, model.blank) for c in clips]

    def search(self, posteriors: Posteriors) -> Hypothesis:
        log_probs, text = posteriors.log_probs, None
        if self.words:
            text, ids, score = self.words.search(log_probs)
        else:
            ids = tuple(token for token, _ in groupby(log_probs.argmax(1).tolist()) if token != posteriors.blank)
            score = float(log_probs.max(1).sum())
        tokens = tuple(posteriors.vocabulary[token] for token in ids)
        return Hypothesis(joined(tokens) if text is None else text, tokens, ids, score, posteriors)

    def _with_one_space(self, log_probs: np.ndarray) -> np.ndarray:
        """The published models mark a pause with `_`, where others have `|`."""
        if len(self._spaces) > 1:
            log_probs[:, self._spaces[0]] = log_probs[:, self._spaces].max(1)
            log_probs[:, self._spaces[1:]] = _NEVER
        return log_probs
