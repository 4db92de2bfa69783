"""English numbers as they are spoken."""

from espnet_avsr.text.numeral import Numeral, cardinal, spell
from espnet_avsr.text.units import SCALE_ABBREVIATIONS

_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")
_UNITS_WITHOUT_PLURAL = ("percent", "per mille", "tenge")


def speak(numeral: Numeral) -> str | None:
    """The words, or None for letters that only look like a Roman numeral."""
    if numeral.roman and not numeral.next_word.startswith("centur"):
        return None
    if numeral.is_plain and (numeral.roman or numeral.suffix in _ORDINAL_SUFFIXES):
        return spell(numeral.value, "en", to="ordinal")
    words = ["number"] if numeral.has_number_sign else []
    words.append(cardinal(numeral.digits, "en"))
    if numeral.decimals:
        words += ["point", *(cardinal(digit, "en") for digit in numeral.decimals)]
    if numeral.denominator:
        part = {2: "half", 4: "quarter"}.get(numeral.denominator) or spell(numeral.denominator, "en", to="ordinal")
        words.append(part if numeral.value == 1 else f"{part}s")
    if numeral.scale:
        words.append(SCALE_ABBREVIATIONS[numeral.scale].en if numeral.scale in SCALE_ABBREVIATIONS else numeral.scale)
    if numeral.unit:
        words.append(numeral.unit.en if words == ["one"] else _plural(numeral.unit.en))
    return " ".join([*words, numeral.suffix])


def _plural(unit: str) -> str:
    if unit in _UNITS_WITHOUT_PLURAL:
        return unit
    noun, per, rest = unit.partition(" per ")
    return f"{noun}s{per}{rest}"
