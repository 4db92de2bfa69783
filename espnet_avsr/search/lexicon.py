"""The words of a word search, and how each is spelled in a model's tokens."""

import gzip
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, islice, takewhile

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.search.options import WordLm
from espnet_avsr.text.tokens import SPACE

_NOT_WORDS = {"<s>", "</s>", "<unk>", "[UNK]", "_", "|"}
_KENLM_BINARY = b"mmap lm "


def spellings(
    word_lm: WordLm, tokens: Sequence[str], separator: int, split: Callable[[str], list[str]] | None
) -> Iterator[tuple[str, list[int]]]:
    """Each word with its token ids, which end in `separator`.

    A line is a word, with its spelling or without. A subword model always spells for itself.
    """
    ids = {form: number for number, token in enumerate(tokens) for form in (token.upper(), token)}
    ids |= dict.fromkeys(["|", "_", SPACE], separator) | ({} if "ё" in ids or "е" not in ids else {"ё": ids["е"]})
    spelled, unspellable, to_id = 0, list[str](), ids.__getitem__
    for line in read_text(word_lm.lexicon).split("\n") if word_lm.lexicon else _unigrams(word_lm):
        if not (fields := line.split()) or (word := fields[0]) in _NOT_WORDS:
            continue
        try:
            spelling = list(map(to_id, split(word.lower()) if split else fields[1:] or word))
        except KeyError:
            unspellable.append(word)
            continue
        if spelling[-1] != separator:
            spelling.append(separator)
        spelled += 1
        yield word, spelling
    source = shown(word_lm.lexicon or word_lm.lm)
    if not spelled:
        raise UserError(f"this model's tokens spell no word of {source}: give a language model of its language")
    if unspellable:
        lost = f"{len(unspellable)} of its words, such as {unspellable[0]}"
        print(f"warning: {source}: this model's tokens cannot spell {lost}", file=sys.stderr)


def _unigrams(word_lm: WordLm) -> list[str]:
    with (gzip.open if word_lm.lm.suffix == ".gz" else open)(word_lm.lm, "rb") as file:
        if file.read(len(_KENLM_BINARY)) == _KENLM_BINARY:
            raise UserError(f"{shown(word_lm.lm)} is a binary model, which needs its words: give --lexicon FILE")
        section = islice(dropwhile(lambda line: line.strip() != b"\\1-grams:", file), 1, None)
        rows = map(bytes.split, takewhile(lambda line: not line.startswith(b"\\"), section))
        if not (words := [row[1].decode(errors="replace") for row in rows if len(row) > 1]):
            raise UserError(f"{shown(word_lm.lm)} is not a language model: expected an ARPA file or KenLM's binary")
        return words
