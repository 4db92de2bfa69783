"""flashlight's lexicon beam search with a KenLM model."""

import gc
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.extras import require
from espnet_avsr.io.files import shown
from espnet_avsr.search.lexicon import spellings
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.text.tokens import SPACE

_NEVER = -1e4


class WordSearch:
    """Every word ends with a separator. A subword model has none, so there a blank stands in for it."""

    def __init__(
        self,
        tokens: Sequence[str],
        blank: int,
        split: Callable[[str], list[str]] | None,
        word_lm: WordLm,
        options: SearchOptions,
    ) -> None:
        require("flashlight", "ngram", "decoding with a word language model")
        from flashlight.lib.text.decoder import SmearingMode, Trie
        from flashlight.lib.text.decoder.kenlm import KenLM
        from flashlight.lib.text.dictionary import Dictionary

        if missing := [file for file in word_lm.files if not file.is_file()]:
            raise UserError(f"{shown(missing[0])} does not exist")
        self._blank, self._classes = blank, len(tokens)
        self._separator = tokens.index(SPACE) if SPACE in tokens else len(tokens)
        self._trie, labels = Trie(len(tokens) + 1, self._separator), dict[str, int]()
        with _without_gc():
            entries = [
                (spelling, labels.setdefault(word, len(labels)))
                for word, spelling in spellings(word_lm, tokens, self._separator, split)
            ]
            self._words = list(labels)
            try:
                with _silenced():
                    self._lm = KenLM(str(word_lm.lm), Dictionary(self._words))
            except (RuntimeError, UnicodeDecodeError):
                raise UserError(f"{shown(word_lm.lm)} is damaged, or is not an ARPA or KenLM model") from None
            start, score, insert = self._lm.start, self._lm.score, self._trie.insert
            for number, (spelling, label) in enumerate(entries):
                if not number % 1024:  # a state keeps every state that follows from it
                    state = start(False)
                insert(spelling, label, score(state, label)[1])
            del entries
        self._trie.smear(SmearingMode.MAX)
        self.configure(options)

    def configure(self, options: SearchOptions) -> None:
        from flashlight.lib.text.decoder import CriterionType, LexiconDecoder, LexiconDecoderOptions

        settings = LexiconDecoderOptions(
            beam_size=options.beam_size,
            beam_size_token=options.beam_size_token,
            beam_threshold=options.beam_threshold,
            lm_weight=options.lm_weight,
            word_score=options.word_score,
            unk_score=-math.inf,
            sil_score=options.sil_score,
            log_add=False,
            criterion_type=CriterionType.CTC,
        )
        self._decoder = LexiconDecoder(settings, self._trie, self._lm, self._separator, self._blank, 0, [], False)
        self._sure = math.log(options.sure_blank)

    def search(self, log_probs: np.ndarray) -> tuple[str, tuple[int, ...], float]:
        """The best words for (T, V), their token ids and their score."""
        sure = log_probs[:, self._blank] > self._sure
        frames = log_probs[~(sure & np.r_[False, sure[:-1]])]
        if self._separator == self._classes:
            frames = np.c_[frames, frames[:, self._blank]]
        end = np.full(frames.shape[1], _NEVER)  # a model that was not trained to end its last word still has to
        end[[self._separator, self._blank]] = 0
        frames = np.ascontiguousarray(np.vstack([frames, end]), np.float32)
        if not (results := self._decoder.decode(frames.ctypes.data, *frames.shape)):
            return "", (), 0.0
        best = max(results, key=lambda result: result.score)
        ended = [frame for frame, word in enumerate(best.words) if word >= 0]
        path = groupby(best.tokens[: ended[-1] if ended else 0])
        ids = [token for token, _ in path if token not in (self._blank, self._classes)]
        while ids and ids[0] == self._separator:
            del ids[0]
        return " ".join(self._words[word] for word in best.words if word >= 0).lower(), tuple(ids), best.score


@contextmanager
def _without_gc() -> Iterator[None]:
    """The collector would go over a million new lists again and again, and find nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def _silenced() -> Iterator[None]:
    """KenLM draws a progress bar on the process's standard error."""
    with tempfile.TemporaryFile() as sink:
        kept = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)
