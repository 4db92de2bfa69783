"""The extra text of `--lm_train_text`: reading it, and taking held-out transcripts out of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import numbered_lines
from espnet_avsr.text.normalize import normalize

RULE_VERSION = 2  # raise it when the same files would give another text
# A shorter transcript, such as "yes", is common in any text. It counts only where it is a whole sentence.
_MIN_WORDS_INSIDE_A_SENTENCE = 3
# So many words in a row are a quotation, even if the rest of the transcript is not there.
_QUOTATION_WORDS = 8
_SENTENCE_END = re.compile(r"(?<=[.!?…])[\"»”)]*\s+")


def read_lines(file: Path) -> list[str]:
    """Plain lines, or Kaldi text: every line then starts with an id of its own that has a digit, - or _ in it."""
    if not (lines := [line for _, line in numbered_lines(file)]):
        raise UserError(f"--lm_train_text {shown(file)} is empty")
    first_words = {line.split()[0] for line in lines}
    has_ids = len(first_words) == len(lines) > 1 and all(re.search(r"[\d_-]", word) for word in first_words)
    return ["".join(line.split(maxsplit=1)[1:]) for line in lines] if has_ids else lines


class HeldOutText:
    """Held-out transcripts, which must be normalised already."""

    def __init__(self, transcripts: Iterable[str], lang: str) -> None:
        self.removed = 0  # how many passages `without` has taken out
        self._lang = lang
        self._short: set[str] = set()
        self._passages: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)  # by their first words
        for transcript in filter(None, transcripts):
            words = tuple(transcript.split())
            if len(words) < _MIN_WORDS_INSIDE_A_SENTENCE:
                self._short.add(transcript)
                continue
            for start in range(max(1, len(words) - _QUOTATION_WORDS + 1)):
                passage = words[start : start + _QUOTATION_WORDS]
                self._passages[passage[:_MIN_WORDS_INSIDE_A_SENTENCE]].add(passage)

    def without(self, lines: Iterable[str]) -> list[str]:
        """The lines, normalised. A line is cut in two where a held-out passage was, which may run over a line end."""
        words: list[str] = []
        parts: list[int] = []  # for each word, the number of its line or part of a line
        for number, part in enumerate(part for line in lines for part in self._without_short_sentences(line)):
            words += part.split()
            parts += [number] * (len(words) - len(parts))
        is_held_out = self._held_out_words(words)
        kept = []
        for (_, held_out), positions in groupby(range(len(words)), key=lambda at: (parts[at], is_held_out[at])):
            if held_out:
                self.removed += 1
            else:
                kept.append(" ".join(words[position] for position in positions))
        return kept

    def _without_short_sentences(self, line: str) -> Iterator[str]:
        whole = normalize(line, self._lang)
        sentences = _SENTENCE_END.split(line) if self._short else [line]
        normalised = [normalize(sentence, self._lang) for sentence in sentences] if len(sentences) > 1 else [whole]
        if whole in self._short:
            self.removed += 1
        elif self._short.isdisjoint(normalised):
            yield whole
        else:
            kept = [sentence for sentence in normalised if sentence not in self._short]
            self.removed += len(normalised) - len(kept)
            yield from kept

    def _held_out_words(self, words: list[str]) -> bytearray:
        is_held_out = bytearray(len(words))
        for start in range(len(words)):
            for passage in self._passages.get(tuple(words[start : start + _MIN_WORDS_INSIDE_A_SENTENCE]), ()):
                if tuple(words[start : start + len(passage)]) == passage:
                    is_held_out[start : start + len(passage)] = b"\1" * len(passage)
        return is_held_out
