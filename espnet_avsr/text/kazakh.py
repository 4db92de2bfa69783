"""Kazakh numbers as they are spoken."""

import re

from espnet_avsr.text.numeral import Numeral, cardinal

MONTHS = "қаңтар ақпан наурыз сәуір мамыр маусым шілде тамыз қыркүйек қазан қараша желтоқсан".split()  # noqa: SIM905

_SIGNS = {"%": "пайыз", "$": "доллар", "€": "еуро", "₸": "теңге", "₽": "рубль", "°": "градус", "": ""}
PARTS = ["оннан", "жүзден", "мыңнан", "он мыңнан", "жүз мыңнан", "миллионнан"]
_VOWELS = "аәеоөұүыі"
# People type any tail of the ordinal's ending: 1940-шы, 1940-ншы, 1940-ыншы.
_ORDINAL_ENDING = re.compile(r"(?:с?[ыі]?н)?ш[ыі](.*)")
ENDING = re.compile(
    r"(?:[ае]у)?(?:[дтл][ае]ғ?[ае]?н|[дт]еген|[дтл][ыі][қкғг])?(?:[дтл][ае]р)?(?:с?[ыі]|[ыі]?[мң](?:[ыі]з)?)?"
    r"(?:н?[дт][ае](?:[ғг][ыі]|й[ыі]?|н)?|[ндт][ыі]ң?|н[ае]?н?|[ғқгк]?[ае]|[мбп]ен)?"
)
_YEAR = re.compile(r"жж?\b|жыл(?!д[ыі][қғ]|\w* (?:бұрын|бойы|өмір|уақыт))")
_DECADE = re.compile(r"жылдар")
_CENTURY = re.compile(r"ғасыр(?!л[ыі][қғ]|\w* (?:бұрын|бойы|өмір|уақыт))|ғғ?\b")
_MONTH = re.compile("|".join(month.replace("йек", "йе[кг]") for month in MONTHS))


def speak(numeral: Numeral) -> str | None:
    """None for letters that only look like a Roman numeral."""
    suffix = numeral.suffix.replace("i", "і")
    # One letter is an initial or a variable, unless a century follows.
    if len(numeral.roman) == 1 and not re.match("ғасыр|ғғ?\\b", suffix or numeral.before):
        return None
    if numeral.roman and not re.match(r"[\u0400-\u04ff]", suffix or numeral.before):
        return None
    words = cardinal(numeral.digits, "kz")
    if len(numeral.fraction) > len(PARTS):
        words += f" бүтін {cardinal(numeral.fraction, 'kz')}"
    elif numeral.fraction:
        words += f" бүтін {PARTS[len(numeral.fraction) - 1]} {cardinal(str(int(numeral.fraction)), 'kz')}"
    plain = not (numeral.fraction or numeral.sign)
    # The suffix's harmony tells which word was spoken: 5%-ға, 5%-ке.
    sign = "процент" if numeral.sign == "%" and re.match("[^абым]*[еі]", suffix) else _SIGNS[numeral.sign]
    words = f"{words} {sign}".strip()
    if plain and (ending := _ORDINAL_ENDING.fullmatch(suffix)) and ENDING.fullmatch(ending[1]):
        return ordinal(words) + ending[1]
    if suffix and ENDING.fullmatch(suffix):
        return _attach(words, suffix)
    # A hyphen before a noun stands for the ordinal's ending: 5-сынып.
    before_noun = numeral.hyphen and suffix not in ("ақ", "ау") and re.match(r"[\u0400-\u04ff]{3}", suffix)
    if plain and (numeral.roman or before_noun or _dates_something(numeral, suffix or numeral.before)):
        words = ordinal(cardinal(numeral.digits.lstrip("0") or "0", "kz"))
    return f"{words} {numeral.suffix}"


def ordinal(words: str) -> str:
    last = words.rpartition(" ")[2]
    vowel = "ы" if [letter for letter in last if letter in _VOWELS][-1] in "аоұы" else "і"
    if last == "жиырма":
        return f"{words}сыншы"
    return _attach(words, f"{'' if last[-1] in _VOWELS else vowel}нш{vowel}")


def _attach(words: str, ending: str) -> str:
    if words.endswith("қырық") and ending[0] in _VOWELS:
        return f"{words[:-2]}қ{ending}"
    if words[-1] in "ыі" and ending[:2] in ("ау", "еу"):  # екі + еу
        return words[:-1] + ending
    if re.match("[дт](аған|еген)", ending):  # thousands of
        words = words.removeprefix("бір ")
    return words + ending


def _dates_something(numeral: Numeral, noun: str) -> bool:
    return bool(
        (numeral.is_year and _YEAR.match(noun))
        or (numeral.value % 10 == 0 and _DECADE.match(noun))
        or (1 <= numeral.value <= 31 and _MONTH.match(noun))
        or (1 <= numeral.value <= 21 and _CENTURY.match(noun))
    )
