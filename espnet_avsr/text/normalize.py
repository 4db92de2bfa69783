"""Transcripts as they were spoken: lower-case words with single spaces between them."""

import re
import unicodedata
from collections.abc import Mapping

from espnet_avsr.text.numbers import spell_numbers

_TAG = re.compile(r"\[[^\[\]]*\]|<[^\s\d<>][^<>]*>")
_WORD = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f])+")
_CYRILLIC = re.compile(r"[\u0400-\u052f]")
_NOT_CYRILLIC = re.compile(r"[^\u0400-\u052f\u0300-\u036f]")
_STRESS = dict.fromkeys([0x300, 0x301])
_LOOK_ALIKES = str.maketrans("aceopxyhiəǝɵABCEHKMOPTXYIƏƟ", "асеорхуһіәәөАВСЕНКМОРТХУІӘӨ")
_INNER_APOSTROPHE = re.compile(r"(?<=[a-z])['’ʼ](?=[a-z])")


class _Table(dict[int, str | None]):
    """A `str.translate` table that maps Unicode categories, filled as characters are met."""

    def __init__(self, categories: Mapping[str, str | None]) -> None:
        self._categories = categories

    def __missing__(self, code: int) -> str | None:
        self[code] = self._categories.get(unicodedata.category(chr(code)), chr(code))
        return self[code]


_INVISIBLE = _Table({"Cf": None})
_PUNCTUATION = _Table(
    {"Mn": None, "Me": None}
    | dict.fromkeys(["Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po", "Sm", "Sc", "Sk", "So", "Lm", "Cc", "Co", "Cn"], " ")
)


def normalize(text: str, lang: str = "kk") -> str:
    text = _TAG.sub(" ", text.translate(_INVISIBLE))
    text = _WORD.sub(_one_script, unicodedata.normalize("NFC", text))
    text = spell_numbers(text, lang).lower().replace("ё", "е")
    pieces = _INNER_APOSTROPHE.split(text) if lang == "en" else [text]
    return " ".join("'".join(piece.translate(_PUNCTUATION) for piece in pieces).split())


def _one_script(match: re.Match[str]) -> str:
    """A Cyrillic word without stress marks, and without Latin letters if all of them only pose as Cyrillic ones."""
    if not _CYRILLIC.search(word := match[0]):
        return word
    word = unicodedata.normalize("NFD", word).translate(_STRESS)
    cyrillic = word.translate(_LOOK_ALIKES)
    return unicodedata.normalize("NFC", word if _NOT_CYRILLIC.search(cyrillic) else cyrillic)
