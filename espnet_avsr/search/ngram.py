"""A word n-gram model, read by the KenLM in flashlight's wheel."""

import gzip
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile, islice, takewhile
from pathlib import Path
from typing import Any

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.extras import require
from espnet_avsr.io.files import shown

_BINARY_MAGIC = b"mmap lm "


def load_kenlm(file: Path, word_list: Path, more_words: list[str]) -> tuple[Any, list[int]]:
    """flashlight's KenLM, in which a word's id is its line in `word_list`, and the ids of `more_words`."""
    require("flashlight", "ngram", "decoding with a word language model")
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    dictionary = Dictionary(str(word_list))
    for word in more_words:
        if not dictionary.contains(word):
            dictionary.add_entry(word)
    try:
        with _standard_error_hidden():
            return KenLM(str(file), dictionary), [dictionary.get_index(word) for word in more_words]
    except (RuntimeError, UnicodeDecodeError):
        raise UserError(f"{shown(file)} is damaged, or is not an ARPA or KenLM model") from None


def read_unigrams(file: Path) -> list[str]:
    with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream:
        if stream.read(len(_BINARY_MAGIC)) == _BINARY_MAGIC:
            raise UserError(f"{shown(file)} is a binary model, which needs its words: give --lexicon FILE")
        section = islice(dropwhile(lambda line: line.strip() != b"\\1-grams:", stream), 1, None)
        rows = (line.split() for line in takewhile(lambda line: not line.startswith(b"\\"), section))
        words = [row[1].decode(errors="replace") for row in rows if len(row) > 1]
    if not words:
        raise UserError(f"{shown(file)} is not a language model: expected an ARPA file or KenLM's binary")
    return words


@contextmanager
def _standard_error_hidden() -> Iterator[None]:
    """KenLM draws a progress bar on the process's standard error."""
    with tempfile.TemporaryFile() as sink:
        original = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
