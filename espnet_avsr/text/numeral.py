"""A number as it was typed."""

from dataclasses import dataclass
from typing import Any

_LONGEST = 15  # more digits than this make a code, not a quantity


@dataclass(frozen=True)
class Numeral:
    digits: str
    fraction: str  # the digits after the decimal mark
    roman: str  # the letters, if it was typed as a Roman numeral
    sign: str  # %, ° or a currency
    suffix: str  # the letters that touch it, or follow it after a hyphen
    hyphen: bool
    before: str  # the next two words, after the range that it opens if it opens one

    @property
    def value(self) -> int:
        """The whole part; -1 for a code, which is read digit by digit."""
        return int(self.digits) if len(self.digits) <= _LONGEST else -1

    @property
    def is_year(self) -> bool:
        return 1000 <= self.value <= 2100


def spell(number: int, lang: str, **form: Any) -> str:
    from num2words import num2words  # loads every language, which text without numbers need not wait for

    return num2words(number, lang=lang, **form)


def cardinal(digits: str, lang: str, **form: Any) -> str:
    """Leading zeros are spoken, and a code is read digit by digit."""
    if len(digits) > _LONGEST:
        return " ".join(spell(int(digit), lang) for digit in digits)
    zeros = len(digits) - len(str(int(digits)))
    return " ".join([*[spell(0, lang)] * zeros, spell(int(digits), lang, **form)])
