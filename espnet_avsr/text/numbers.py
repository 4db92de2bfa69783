"""Finds the numbers in a text. A module for each language says how they are spoken."""

import re

from espnet_avsr.text import english, kazakh, russian
from espnet_avsr.text.notation import simplify
from espnet_avsr.text.numeral import Numeral
from espnet_avsr.text.units import SCALE_ABBREVIATION_PATTERN, SCALE_WORD_PATTERN, UNIT_PATTERN, find_unit

_SPEAK = {"kk": kazakh.speak, "ru": russian.speak, "en": english.speak}
_EXPAND_DATE_WORDS = {"kk": kazakh.expand_date_words, "ru": russian.expand_date_words}

_MAY_HAVE_NUMBER = re.compile(r"[\d½⅓⅔¼¾]|(?<!\w)[IVXІХ]+(?!\w)")
# Roman numerals are often typed with the Cyrillic Х and І.
_ROMAN_VALUES = {"I": 1, "І": 1, "V": 5, "X": 10, "Х": 10}
_ROMAN = r"(?<!\w)(?P<roman>(?=[IVXІХ])[XХ]{0,3}(?:[IІ][XХV]|V?[IІ]{0,3}))(?<=[IVXІХ])(?!\w)"
_DECIMAL = r"(?<!\d[,.])(?P<whole>\d+)[,.](?P<decimals>\d+)(?![,.]?\d)"
# Only small, proper fractions: 55/12 is an address, and 24/7 is "round the clock".
_PROPER_FRACTIONS = "|".join(f"[1-{denominator - 1}]/{denominator}" for denominator in range(2, 11))
_FRACTION = rf"(?<![/№])(?P<fraction>{_PROPER_FRACTIONS})(?![/.,]?\d)"
_SCALE = rf"(?:{SCALE_ABBREVIATION_PATTERN})|(?:{SCALE_WORD_PATTERN})[а-я]{{0,3}}(?= ?(?:{UNIT_PATTERN}))"
_SCALE_AND_UNIT = rf"(?: ?(?P<scale>{_SCALE})\.?)?(?: ?(?P<unit>{UNIT_PATTERN})(?:\.(?=-))?)?"
_SUFFIX = r"(?:(?P<hyphen>[-‐‑–](?![IVXІХ]+\b))?(?P<suffix>[^\W\d_]+))?"
_NUMBER = re.compile(
    rf"(?:(?P<number_sign>№ ?)?(?:{_DECIMAL}|{_FRACTION}|(?P<digits>\d+)){_SCALE_AND_UNIT}|{_ROMAN}){_SUFFIX}"
)

_RANGE_END = r"(?:\d+(?:[.,]\d+)?|[IVXІХ]+)(?:-[^\W\d_]+)?"
_NEXT_WORDS = re.compile(rf"(?:(?: ?[-‐‑–—] ?| (?:по|до|и|или) ){_RANGE_END})? *(?P<words>(?:[^\W\d_]+ *){{0,3}})")
_PREVIOUS_WORD = re.compile(rf"(?<!\w)(?P<word>[^\W\d_]+) +(?:{_RANGE_END}(?: ?[-‐‑–—:] ?| (?:и|или) ))?$")
_LOOK_BACK_CHARACTERS = 40


def spell_numbers(text: str, lang: str) -> str:
    """The text with its numbers, and their signs and units, as words. Text without numbers stays as it is."""
    if not _MAY_HAVE_NUMBER.search(text):
        return text
    text = simplify(text, lang)
    if lang in _EXPAND_DATE_WORDS:
        text = _EXPAND_DATE_WORDS[lang](text)
    return _NUMBER.sub(lambda match: _spoken(match, lang), text)


def _spoken(match: re.Match[str], lang: str) -> str:
    words = _SPEAK[lang](_numeral(match))
    return match[0] if words is None else f" {words} "


def _numeral(match: re.Match[str]) -> Numeral:
    text = match.string
    previous = _PREVIOUS_WORD.search(text, max(0, match.start() - _LOOK_BACK_CHARACTERS), match.start())
    following = _NEXT_WORDS.match(text, match.end())
    is_minutes = re.fullmatch(r"\d:", text[max(0, match.start() - 2) : match.start()])
    numerator, _, denominator = (match["fraction"] or "").partition("/")
    return Numeral(
        digits=match["whole"] or numerator or match["digits"] or str(_roman_value(match["roman"])),
        decimals=match["decimals"] or "",
        denominator=int(denominator) if denominator else None,
        roman=match["roman"] or "",
        has_number_sign=bool(match["number_sign"]),
        scale=(match["scale"] or "").lower(),
        unit=find_unit(match["unit"]) if match["unit"] else None,
        suffix=(match["suffix"] or "").lower(),
        has_hyphen=bool(match["hyphen"]),
        previous_word=previous["word"].lower() if previous else "",
        next_words=tuple(following["words"].lower().split()) if following and not is_minutes else (),
    )


def _roman_value(roman: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in roman]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))
