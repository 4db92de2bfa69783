"""Kazakh numbers as they are spoken."""

import re

from espnet_avsr.text.kazakh_endings import ENDING, attach, ordinal
from espnet_avsr.text.numeral import Numeral, cardinal
from espnet_avsr.text.units import PERCENT, SCALE_ABBREVIATIONS

MONTHS = "қаңтар ақпан наурыз сәуір мамыр маусым шілде тамыз қыркүйек қазан қараша желтоқсан".split()  # noqa: SIM905
# "Tenths", "hundredths" and so on: the denominator for each number of decimal places.
DENOMINATORS = ["оннан", "жүзден", "мыңнан", "он мыңнан", "жүз мыңнан", "миллионнан"]

# People type any tail of the ordinal's ending: 1940-шы, 1940-ншы, 1940-ыншы.
_ORDINAL_ENDING = re.compile(r"(?:с?[ыі]?н)?ш[ыі](?P<rest>.*)")
_CYRILLIC_WORD = re.compile(r"[\u0400-\u04ff]+")

# A number before one of these nouns is a date, and so an ordinal: 1940 жылы. But not in "2000 жыл бұрын" (2000 years
# ago), "1500 жылдығы" (the 1500th anniversary) or "2000 жылқы" (2000 horses).
_DATE_NOUN_ENDING = (
    r"(?:[дтл][ае]р)?(?:с?[ыі])?(?:н?[дт][ае](?:[ғг][ыі]|н)?|[ндт][ыі]ң?|н[ае]?н?|[ғқгк][ае]|[ғг][ыі]|[мбп]ен)?\b"
)
_NOT_A_DURATION = r"(?! (?:бұрын|бойы\b|өмір|уақыт|астам|аса\b|жуық|тарта\b))"
_YEAR = re.compile(rf"жылы\b|жыл{_DATE_NOUN_ENDING}{_NOT_A_DURATION}")
_DECADE = re.compile(rf"жылдар{_DATE_NOUN_ENDING}{_NOT_A_DURATION}")
_CENTURY = re.compile(rf"ғасыр{_DATE_NOUN_ENDING}{_NOT_A_DURATION}")
_MONTH = re.compile(rf"(?:{'|'.join(MONTHS)}|қыркүйег){_DATE_NOUN_ENDING}")

_YEAR_ABBREVIATION = re.compile(
    r"(?:(?<=\b[12]\d{3}) ?(?:ж\b|г\.)|(?<=\b(?:19|20)\d\d) ?г\b)(?!\.? ?[жг]\b)\.?(?=(?P<next> ?\w*))"
)
_YEAR_FORM_BEFORE = {"бастап": "жылдан", "бері": "жылдан", "дейін": "жылға", "қарай": "жылға"}
_OTHER_ABBREVIATIONS = {
    re.compile(r"(?<=\d\d) ?(?:ж\.? ?ж|гг)\b\.?"): " жылдары ",
    re.compile(r"(?<=[\dIVXІХ]) ?ғ\.? ?ғ\b\.?"): " ғасырлар ",
    re.compile(r"(?<=[\dIVXІХ]) ?ғ\b\.?"): " ғасыр ",
}


def expand_date_words(text: str) -> str:
    """Writes out ж., жж., ғ. and ғғ. after a number."""
    for abbreviation, word in _OTHER_ABBREVIATIONS.items():
        text = abbreviation.sub(word, text)
    return _YEAR_ABBREVIATION.sub(_year_word, text)


def _year_word(match: re.Match[str]) -> str:
    next_word = match["next"].strip()
    if next_word.isdecimal() and len(next_word) <= 2:  # the day follows: 2020 жылғы 5 мамыр
        return " жылғы "
    return f" {_YEAR_FORM_BEFORE.get(next_word, 'жылы')} "


def speak(numeral: Numeral) -> str | None:
    """The words, or None for letters that only look like a Roman numeral."""
    suffix = numeral.suffix.replace("i", "і")
    noun = suffix or " ".join(numeral.next_words)
    if numeral.roman and not _CYRILLIC_WORD.match(noun):
        return None
    if len(numeral.roman) == 1 and not noun.startswith(("ғасыр", "тоқсан")):  # an initial or a variable
        return None
    words = _quantity(numeral, suffix)
    typed_ordinal = _ORDINAL_ENDING.fullmatch(suffix)
    if numeral.is_plain and typed_ordinal and ENDING.fullmatch(typed_ordinal["rest"]):
        return attach(ordinal(words), typed_ordinal["rest"]) if typed_ordinal["rest"] else ordinal(words)
    is_label = len(suffix) == 1 and suffix not in "ыі"  # 5А сынып
    if suffix and ENDING.fullmatch(suffix) and not is_label:
        words = attach(words.removesuffix("ына"), suffix)  # "per hour", сағатына, gives up its own ending
    elif numeral.is_plain and _is_ordinal(numeral, noun):
        return f"{ordinal(cardinal(str(numeral.value), 'kz'))} {numeral.suffix}"
    else:
        words = f"{words} {numeral.suffix}"
    return f"нөмір {words}" if numeral.has_number_sign else words


def _quantity(numeral: Numeral, suffix: str) -> str:
    words = [cardinal(numeral.digits, "kz")]
    if numeral.denominator:
        words.insert(0, attach(cardinal(str(numeral.denominator), "kz"), "дан"))
    if len(numeral.decimals) > len(DENOMINATORS):
        words += ["бүтін", cardinal(numeral.decimals, "kz")]
    elif numeral.decimals:
        words += ["бүтін", DENOMINATORS[len(numeral.decimals) - 1], cardinal(str(int(numeral.decimals)), "kz")]
    if numeral.scale:
        words.append(SCALE_ABBREVIATIONS[numeral.scale].kk if numeral.scale in SCALE_ABBREVIATIONS else numeral.scale)
    if numeral.unit == PERCENT and re.match("[^абым]*[еі]", suffix):
        words.append("процент")  # the ending's vowel tells which word was spoken: 5%-ға, 5%-ке
    elif numeral.unit:
        words.append(numeral.unit.kk)
    return " ".join(words)


def _is_ordinal(numeral: Numeral, noun: str) -> bool:
    """Whether a number without an ordinal's ending is read as one. `noun` is the text after it."""
    before_noun = (word := _CYRILLIC_WORD.match(noun)) and len(word[0]) >= 3  # not a particle such as -ақ
    return bool(
        numeral.roman
        or (before_noun and numeral.has_hyphen)  # 5-сынып
        or (numeral.has_number_sign and _CYRILLIC_WORD.match(noun))  # №5 мектеп
        or (numeral.could_be_year and _YEAR.match(noun) and not _is_round_span_of_years(numeral, noun))
        or (numeral.value % 10 == 0 and _DECADE.match(noun))
        or (1 <= numeral.value <= 31 and _MONTH.match(noun))
        or (1 <= numeral.value <= 21 and _CENTURY.match(noun))
    )


def _is_round_span_of_years(numeral: Numeral, noun: str) -> bool:
    """1000 жыл and 1500 жылдан are seldom dates. 1500 жылы is one."""
    return numeral.value in (1000, 1500) and not noun.startswith(("жылы", "жылғы", "жылдар"))
