"""English numbers as they are spoken."""

from espnet_avsr.text.numeral import Numeral, cardinal, spell

_SIGNS = {"%": "percent", "$": "dollars", "€": "euros", "₸": "tenge", "₽": "roubles", "°": "degrees", "": ""}


def speak(numeral: Numeral) -> str | None:
    """None for letters that only look like a Roman numeral."""
    if numeral.roman and not numeral.before.startswith("centur"):
        return None
    if numeral.value >= 0 and not numeral.fraction and (numeral.roman or numeral.suffix in ("st", "nd", "rd", "th")):
        return spell(numeral.value, "en", to="ordinal")
    words = cardinal(numeral.digits, "en")
    if numeral.fraction:
        words += " point " + " ".join(cardinal(digit, "en") for digit in numeral.fraction)
    sign = _SIGNS[numeral.sign]
    return f"{words} {sign.removesuffix('s') if words == 'one' else sign} {numeral.suffix}"
