"""Transcripts as they were spoken: lower-case words with single spaces between them."""

import re
import unicodedata
from collections.abc import Mapping

from espnet_avsr.text.numbers import spell_numbers

_TAG = re.compile(r"\[[^\[\]]*\]|<[^\s\d<>][^<>]*>")
_WORD = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f])+")
_CYRILLIC = re.compile(r"[\u0400-\u052f]")
_NOT_CYRILLIC = re.compile(r"[^\u0400-\u052f\u0300-\u036f]")
_STRESS_MARKS = dict.fromkeys([0x300, 0x301])
_LOOK_ALIKES = str.maketrans("aceopxyhiəǝɵABCEHKMOPTXYIƏƟ", "асеорхуһіәәөАВСЕНКМОРТХУІӘӨ")
_INNER_APOSTROPHE = re.compile(r"(?<=[a-z])['’ʼ](?=[a-z])")


class _CategoryTable(dict[int, str | None]):
    """A `str.translate` table that maps Unicode categories, filled as characters are met."""

    def __init__(self, categories: Mapping[str, str | None]) -> None:
        self._categories = categories

    def __missing__(self, code: int) -> str | None:
        self[code] = self._categories.get(unicodedata.category(chr(code)), chr(code))
        return self[code]


_INVISIBLE = _CategoryTable({"Cf": None})
_PUNCTUATION = _CategoryTable(
    {"Mn": None, "Me": None}
    | dict.fromkeys(["Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po", "Sm", "Sc", "Sk", "So", "Lm", "Cc", "Co", "Cn"], " ")
)


def normalize(text: str, lang: str = "kk") -> str:
    """The words as they are spoken: in lower case, with numbers spelled out, and without tags or punctuation."""
    text = _TAG.sub(" ", text.translate(_INVISIBLE))
    text = _WORD.sub(_clean_cyrillic_word, unicodedata.normalize("NFC", text))
    text = spell_numbers(text, lang).lower().replace("ё", "е")
    parts = _INNER_APOSTROPHE.split(text) if lang == "en" else [text]  # "don't" keeps its apostrophe
    text = "'".join(part.translate(_PUNCTUATION) for part in parts)
    return " ".join(text.split())


def _clean_cyrillic_word(match: re.Match[str]) -> str:
    """Removes a Cyrillic word's stress marks. If all its Latin letters look like Cyrillic ones, they are replaced."""
    if not _CYRILLIC.search(word := match[0]):
        return word
    word = unicodedata.normalize("NFD", word).translate(_STRESS_MARKS)
    cyrillic = word.translate(_LOOK_ALIKES)
    return unicodedata.normalize("NFC", word if _NOT_CYRILLIC.search(cyrillic) else cyrillic)
