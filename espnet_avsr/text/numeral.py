"""A number as it was typed, with the words around it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from espnet_avsr.text.units import Unit

MAX_QUANTITY_DIGITS = 15  # a longer string of digits is a code, and is read digit by digit
_YEARS = range(1000, 2101)


@dataclass(frozen=True)
class Numeral:
    """All words are in lower case. In a range such as 5–7, both ends have the words around the whole range."""

    digits: str
    decimals: str  # the digits after the decimal mark
    denominator: int | None  # of a fraction such as 2/3
    roman: str  # the letters, if it was typed as a Roman numeral
    has_number_sign: bool  # №5
    scale: str  # "thousand", "million" and so on, as typed, if it is abbreviated or a unit follows it
    unit: Unit | None
    suffix: str  # the letters that touch it, or follow it after a hyphen
    has_hyphen: bool  # before the suffix
    previous_word: str
    next_words: tuple[str, ...]  # up to three, as far as the next punctuation mark

    @property
    def value(self) -> int:
        """The whole part, or -1 for a code."""
        return int(self.digits) if len(self.digits) <= MAX_QUANTITY_DIGITS else -1

    @property
    def is_plain(self) -> bool:
        """Whether it is a whole number with no unit. Only such a number can be an ordinal."""
        return self.value >= 0 and not (self.decimals or self.denominator or self.scale or self.unit)

    @property
    def could_be_year(self) -> bool:
        return self.value in _YEARS

    @property
    def next_word(self) -> str:
        return self.next_words[0] if self.next_words else ""


@lru_cache(1 << 14)
def spell(number: int, lang: str, **form: Any) -> str:
    """`lang` and `form` are as num2words takes them. Its code for Kazakh is "kz"."""
    from num2words import num2words  # it loads every language, so text without numbers should not wait for it

    return num2words(number, lang=lang, **form)


def cardinal(digits: str, lang: str, **form: Any) -> str:
    """Leading zeros are spoken, and a code is read digit by digit."""
    if len(digits) > MAX_QUANTITY_DIGITS:
        return " ".join(spell(int(digit), lang) for digit in digits)
    leading_zeros = len(digits) - len(str(int(digits)))
    words = [spell(0, lang) for _ in range(leading_zeros)]
    return " ".join([*words, spell(int(digits), lang, **form)])
