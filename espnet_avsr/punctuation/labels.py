"""What the model says of each spoken word: its case, and the mark after it."""

import re
from collections.abc import Sequence
from itertools import product

from espnet_avsr.text.normalize import normalize

MARKS = {",": "comma", ".": "full stop", "?": "question mark"}
# A label is a case (a: lower, A: a capital first, U: upper) and then a mark or none.
LABELS = [case + mark for case, mark in product("aAU", ["", *MARKS])]

type Labelled = list[tuple[str, str]]  # (spoken word, label)

_FILLER = re.compile(r"\((?:[аәеиоөуыіэ]+м*|м+)\)", re.IGNORECASE)
# Not within a number, and not the dot of an initial or of an abbreviation such as т.б.
_MARK = re.compile(r"((?:[?!…;]|,(?!\d)|(?<!\d),|(?<!\b[^\W\d])\.(?!\w))+)")
_ENDS = ".?!…"


def labelled(sentence: str, lang: str) -> Labelled:
    """A written sentence as it is spoken. An exclamation ends in a full stop, and a semicolon is a comma."""
    parts, words = _MARK.split(_FILLER.sub(" ", sentence)), list[list[str]]()
    for phrase, mark in zip(parts[::2], [*parts[1::2], ""], strict=True):
        typed = {word.lower().replace("ё", "е"): word for word in re.findall(r"[^\W\d_]+", phrase)}
        words += [[word, _case(typed.get(word, word)), ""] for word in normalize(phrase, lang).split()]
        if words and mark and words[-1][2] in ("", ","):
            words[-1][2] = "?" if "?" in mark else "," if mark[-1] in ",;" else "."
    labels = as_sentences([case + mark for _, case, mark in words])
    return [(word, label) for (word, _, _), label in zip(words, labels, strict=True)]


def as_sentences(labels: Sequence[str]) -> list[str]:
    """The text ends a sentence, and each sentence starts with a capital."""
    labels = [*labels[:-1], *(last if last[-1] in _ENDS else f"{last[0]}." for last in labels[-1:])]
    return [
        own.replace("a", "A") if before[-1] in _ENDS else own
        for before, own in zip([".", *labels], labels, strict=False)
    ]


def written(word: str, label: str) -> str:
    """Only a capital or a mark is added. A word that ends in a mark of its own keeps that."""
    if first := re.search(r"[^\W_]", word):
        end = {"a": first.start(), "A": first.end(), "U": len(word)}[label[0]]
        if (cased := word[:end].upper() + word[end:]).lower() == word.lower():
            word = cased
    return word + label[1:] if first and word[-1] not in f"{_ENDS},;:" else word


def _case(word: str) -> str:
    return "U" if len(word) > 1 and word.isupper() else "A" if word[0].isupper() else "a"
