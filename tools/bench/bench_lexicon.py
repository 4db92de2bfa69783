"""Starting the n-gram search with three million words, beside torchaudio's `ctc_decoder`, in fresh processes."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench_setup import Cost, Row, cost_of, data_folder, ratio, sized

from espnet_avsr.io.files import read_text
from espnet_avsr.search.kenlm import build_ngram
from espnet_avsr.text.normalize import normalize

_WORDS = 3_000_000
_LETTERS = "аәбвгғдежзийкқлмнңоөпрстуұүфхһцчшщъыіьэюя"
_OURS = f"""
import sys
from pathlib import Path
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.search.word_search import WordSearch
tokens = [*"{_LETTERS}", "<space>", "<blank>"]
WordSearch(tokens, len(tokens) - 1, None, WordLm.in_folder(Path(sys.argv[1])), SearchOptions())
"""
_THEIRS = f"""
import sys
from torchaudio.models.decoder import ctc_decoder
ctc_decoder(sys.argv[1] + "/words.lst", [*"{_LETTERS}|-"], sys.argv[1] + "/lm.bin")
"""


def measure(scratch: Path) -> Iterator[Row]:
    words = write_lm(scratch)
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    first, second = start(_OURS, scratch), start(_OURS, scratch)
    del os.environ["XDG_CACHE_HOME"]
    theirs = start(_THEIRS, scratch)
    yield Row(f"{words:,} words, the first start", f"{first.cpu_seconds:.1f} s, {first.megabytes:,.0f} MB")
    yield ratio("the second start, against `ctc_decoder`", theirs.cpu_seconds, second.cpu_seconds, 10)
    yield ratio("… its memory", theirs.megabytes, second.megabytes, 2, "MB")


def start(script: str, folder: Path) -> Cost:
    return cost_of(sys.executable, "-c", script, folder)


def write_lm(folder: Path) -> int:
    """A bigram of made-up words: real Kazakh words with the endings of others."""
    real = set(normalize(read_text(data_folder() / "text" / "kk_common_voice.txt")).split())
    stems = sorted(word for word in real if set(word) <= set(_LETTERS))
    endings = sorted({word[-length:] for word in stems for length in (2, 3, 4, 5)})
    pairs = np.random.default_rng(0).integers(0, [len(stems), len(endings)], (sized(_WORDS) * 21 // 20, 2)).tolist()
    words = list(dict.fromkeys(stems[stem] + endings[ending] for stem, ending in pairs))[: sized(_WORDS)]
    return build_ngram([" ".join(words[first : first + 10]) for first in range(0, len(words), 10)], 2, folder)
