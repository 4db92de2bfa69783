"""Russian numbers as they are spoken. A cardinal is in the nominative: its case cannot be told from digits."""

import re

from espnet_avsr.text.numeral import Numeral, cardinal, spell

MONTHS = "января февраля марта апреля мая июня июля августа сентября октября ноября декабря".split()  # noqa: SIM905

# After 1, after 2 to 4, after the rest.
_SIGNS = {
    "%": ("процент", "процента", "процентов"),
    "$": ("доллар", "доллара", "долларов"),
    "€": ("евро",) * 3,
    "₸": ("тенге",) * 3,
    "₽": ("рубль", "рубля", "рублей"),
    "°": ("градус", "градуса", "градусов"),
    "": ("",) * 3,
}
# (case, gender or plural) in the order in which a typed ending is tried against them.
_FORMS = [("n", "m"), ("g", "m"), ("p", "m"), ("d", "m"), ("n", "f"), ("n", "n"), ("a", "f"), ("g", "f"), ("i", "m")]
_FORMS += [("n", "p"), ("g", "p"), ("i", "p")]
_YEAR_CASES = {"год": "n", "года": "g", "году": "p", "годом": "i", "годах": "p", "годов": "g", "годы": "n", "г": "g"}
_CENTURY_CASES = {"век": "n", "века": "g", "веке": "p", "веку": "d", "веком": "i", "веках": "p", "веков": "g"}


def speak(numeral: Numeral) -> str | None:
    """None for letters that only look like a Roman numeral."""
    noun = numeral.suffix or numeral.before.partition(" ")[0]
    if numeral.roman:
        return f"{_ordinal(numeral.value, _CENTURY_CASES[noun])} {numeral.suffix}" if noun in _CENTURY_CASES else None
    if numeral.fraction:
        return f"{_decimal(numeral)} {_SIGNS[numeral.sign][1]} {numeral.suffix}"
    if not numeral.sign and numeral.value > 0:
        if numeral.is_year and noun in _YEAR_CASES:
            return f"{_ordinal(numeral.value, _YEAR_CASES[noun])} {numeral.suffix}"
        if numeral.value <= 31 and noun in MONTHS:
            return f"{_ordinal(numeral.value, 'g')} {numeral.suffix}"
        if numeral.value <= 21 and noun in ("век", "веке"):
            return f"{_ordinal(numeral.value, _CENTURY_CASES[noun])} {numeral.suffix}"
        if numeral.hyphen and re.fullmatch(r"[а-я]{1,3}", numeral.suffix):
            forms = [_ordinal(numeral.value, *form) for form in _FORMS]
            genitive = spell(numeral.value, "ru", case="g")  # 2-х, 5-ти
            forms.insert(0 if 1 < numeral.value < 10 else len(forms), genitive)
            if fitting := [form for form in forms if form.endswith(numeral.suffix)]:
                return fitting[0]
    return f"{cardinal(numeral.digits, 'ru')} {_SIGNS[numeral.sign][_agreement(numeral.value)]} {numeral.suffix}"


def _ordinal(value: int, case: str, gender: str = "m") -> str:
    form = {"plural": True} if gender == "p" else {"gender": gender}
    if value > 2000 and value % 1000:  # num2words makes an ordinal of the thousands too in some, such as 10001
        return f"{spell(value - value % 1000, 'ru')} {_ordinal(value % 1000, case, gender)}"
    return spell(value, "ru", to="ordinal", case=case, **form)


def _agreement(value: int) -> int:
    return 2 if value % 100 in range(11, 15) else {1: 0, 2: 1, 3: 1, 4: 1}.get(value % 10, 2)


def _decimal(numeral: Numeral) -> str:
    whole = f"{cardinal(numeral.digits, 'ru', gender='f')} {'целых' if _agreement(numeral.value) else 'целая'}"
    if len(numeral.fraction) > 6:
        return f"{whole} {cardinal(numeral.fraction, 'ru')}"
    parts = int(numeral.fraction)
    unit = _ordinal(10 ** len(numeral.fraction), *(("g", "p") if _agreement(parts) else ("n", "f")))
    return f"{whole} {spell(parts, 'ru', gender='f')} {unit}"
