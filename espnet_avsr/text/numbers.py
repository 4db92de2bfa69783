"""Finding the numbers in a text. Each language says how they are spoken."""

import re

from espnet_avsr.text import english, kazakh, russian
from espnet_avsr.text.numeral import Numeral

_SPEAKERS = {"kk": kazakh.speak, "ru": russian.speak, "en": english.speak}
_MONTHS = {"kk": kazakh.MONTHS, "ru": russian.MONTHS}
_YEAR_WORDS = {"kk": "жыл", "ru": "года"}

_DATE = re.compile(r"(?<![\d.])(0?[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])\.([12]\d{3})(?!\d)(\s*(?:жыл|год|[жг]\b))?")
_SPACED_THOUSANDS = re.compile(r"(?<![\d:])(?<!\d[,.])[1-9]\d{0,2}(?:[ \u00a0\u202f\u2009]\d{3})+(?!\d)")
_MARKED_THOUSANDS = re.compile(r"(?<![\d,.])[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})+(?!\d)")
_ENGLISH_THOUSANDS = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})+(?!\d)")
_SIGN_FIRST = re.compile(r"(?<!\d)([$€₸₽])(\d+(?:[.,]\d+)?)")
# Roman numerals are often typed with the Cyrillic Х and І.
_ROMAN = r"(?<!\w)(?P<roman>(?=[IVXІХ])[XХ]{0,3}(?:[IІ][XХV]|V?[IІ]{0,3}))(?<=[IVXІХ])(?!\w)"
_DIGITS = r"(?:(?<!\d[,.])(?P<whole>\d+)[,.](?P<fraction>\d+)(?![,.]?\d)|(?P<digits>\d+))"
_NUMBER = re.compile(
    rf"(?:{_DIGITS}|{_ROMAN})(?:\s?(?P<sign>[%$€₸₽°])(?:(?<=°)[CС]\b)?)?"
    r"(?:(?P<hyphen>[-‐‑–])?(?P<suffix>[^\W\d_]+))?"
)
_NEXT_WORDS = re.compile(r"(?:\s?[-‐‑–—]\s?(?:\d+|[IVXІХ]+)(?:-\w+)?)?\s*(?P<words>(?:[^\W\d_]+\s*){0,2})")
_ROMAN_VALUES = {"I": 1, "І": 1, "V": 5, "X": 10, "Х": 10}


def spell_numbers(text: str, lang: str) -> str:
    if lang in _MONTHS:
        text = _DATE.sub(
            lambda m: f"{int(m[1])} {_MONTHS[lang][int(m[2]) - 1]} {m[3]} {m[4] or _YEAR_WORDS[lang]}", text
        )
    for thousands in (_SPACED_THOUSANDS, _ENGLISH_THOUSANDS if lang == "en" else _MARKED_THOUSANDS):
        text = thousands.sub(lambda m: re.sub(r"\D", "", m[0]), text)
    text = _SIGN_FIRST.sub(r"\2\1", text)
    return _NUMBER.sub(lambda match: _spoken(match, lang), text)


def _spoken(match: re.Match[str], lang: str) -> str:
    after = _NEXT_WORDS.match(match.string, match.end())
    assert after  # every part of the pattern is optional
    numeral = Numeral(
        digits=match["whole"] or match["digits"] or str(_roman_value(match["roman"])),
        fraction=match["fraction"] or "",
        roman=match["roman"] or "",
        sign=match["sign"] or "",
        suffix=(match["suffix"] or "").lower(),
        hyphen=bool(match["hyphen"]),
        before=after["words"].lower().strip(),
    )
    words = _SPEAKERS[lang](numeral)
    return match[0] if words is None else f" {words} "


def _roman_value(roman: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in roman]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))
