"""What inverse normalisation needs to know of Russian."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import product

from espnet_avsr.text.numeral import spell
from espnet_avsr.text.reading import THOUSAND, Context, NumberWord, value_of
from espnet_avsr.text.russian_grammar import CASES

CODE = "ru"

_BELOW_THOUSAND = [*range(20), *range(20, 100, 10), *range(100, 1000, 100)]
_SCALES = [THOUSAND**power for power in range(1, 5)]
_ORDINAL_FORMS = [{"gender": "m"}, {"gender": "f"}, {"gender": "n"}, {"plural": True}]
_DECIMAL_PLACES = {10**places: places for places in range(1, 7)}

_WHOLE = re.compile(r"цел(?:ых|ая|ой|ую|ые|ым|ыми)")
_AND_A_HALF = ["с", "половиной"]
_ONE_AND_A_HALF = ("полтора", "полторы", "полутора")
_OTHER_WORDS = ("семью", "сорока", "ста", "нуля", "нулю")  # alone, these are "family", "magpie" and idioms
_PERCENT = re.compile(r"процент(?:а|ов|ам|ах|у|е|ом|ами)?")
_UNIT = re.compile(
    r"процент|тенге|доллар|евро\b|рубл|градус|(?:кило|санти|милли)?(?:метр|грамм|литр)|тонн|гектар"
    r"|лет\b|год|месяц|недел|дней|дня\b|суток|час(?:а|ов)?\b|минут|секунд|человек|раза?\b|штук"
)
_BEFORE_CLOCK_TIME = ("в", "с", "до", "к", "на", "около", "после")
_AFTER_CLOCK_TIME = ("утра", "вечера", "ночи")
_BEFORE_VAGUE_AMOUNT = re.compile(r"(?:не)?скольк\w+|пар[аыу]|пол|десятк\w+|сотн\w+|сот")


@cache
def _words() -> dict[str, NumberWord]:
    """Every form of every number word, without ё."""
    words = {}
    for case, form, value in product(CASES, _ORDINAL_FORMS, [*_BELOW_THOUSAND, *_SCALES]):
        words[spell(value, "ru", to="ordinal", case=case, **form)] = NumberWord(value, ordinal=True)
    # Alone, "тысяча" is 1000. But "тысячи" is "thousands", and "тысячи три" is about 3000.
    for count, case, scale in product((1, 2, 5), CASES, _SCALES):
        word = spell(scale * count, "ru", case=case, animate=False).split()[-1]
        words[word] = NumberWord(scale, takes_count=True, needs_count=count > 1)
    cases = defaultdict[tuple[str, int], set[str]](set, {("нуль", 0): {"n", "a"}})
    for case, gender, value in product(CASES, "mfn", _BELOW_THOUSAND):
        cases[spell(value, "ru", case=case, gender=gender, animate=False), value].add(case)
    words |= {word: NumberWord(value, cases=frozenset(own)) for (word, value), own in cases.items()}
    return {word.replace("ё", "е"): number for word, number in words.items()}


@cache
def _thousandths() -> dict[str, int]:
    """The values of ordinals such as двухтысячный, by their stems."""
    values = range(2 * THOUSAND, THOUSAND**2, THOUSAND)
    return {spell(value, "ru", to="ordinal")[:-2].replace("ё", "е"): value for value in values}


def look_up(word: str) -> NumberWord | None:
    word = word.replace("ё", "е")
    count, thousandth, ending = word.partition("тысячн")
    if count and thousandth and thousandth + ending in _words() and (value := _thousandths().get(count + thousandth)):
        return NumberWord(value, ordinal=True)
    return _words().get(word)


def starts_phrase(word: str) -> bool:
    return word in _ONE_AND_A_HALF or look_up(word) is not None


def continuation(phrase: Sequence[str], upcoming: Sequence[str]) -> int:
    """How many of the upcoming words belong to the same number as `phrase`, or may do so."""
    if (last := look_up(phrase[-1])) and last.ordinal:
        return 0
    if starts_phrase(upcoming[0]):
        return 1
    if list(upcoming[:2]) == _AND_A_HALF:
        return 2
    if upcoming[0] == "и" and upcoming[-1].startswith(("десят", "сот")) and (part := look_up(upcoming[-1])):
        return len(upcoming) if part.ordinal else 0  # две и пять десятых
    if _WHOLE.fullmatch(upcoming[0]) or upcoming[0] in ("запятая", "точка"):
        length = 3 if list(upcoming[1:2]) == ["и"] else 2
        return length if any(map(look_up, upcoming[length - 1 : length])) else 0
    # A compound word may hold the number's end: двадцать пятилетний.
    stems = (upcoming[0][:length] for length in range(4, len(upcoming[0]) - 3))
    return int(any(value_of([last, NumberWord(number.value)]) for stem in stems if (number := look_up(stem))))


def decimal(words: Sequence[str]) -> str | None:
    """The digits, if all the words are one decimal: две целых пять десятых, два с половиной, or полтора."""
    if len(words) == 1 and words[0] in _ONE_AND_A_HALF:
        return "1,5"
    if list(words[-2:]) == _AND_A_HALF:
        whole = _value(words[:-2])
        return f"{whole},5" if whole and whole % THOUSAND else None  # "миллион с половиной" is 1 500 000
    mark = next((place for place, word in enumerate(words) if _WHOLE.fullmatch(word)), None)
    denominator = look_up(words[-1])
    if mark is None or not (denominator and denominator.ordinal and denominator.value in _DECIMAL_PLACES):
        return None
    whole, numerator = _value(words[:mark]), _value([word for word in words[mark + 1 : -1] if word != "и"])
    if whole is None or numerator is None or numerator >= denominator.value:
        return None
    return f"{whole},{numerator:0{_DECIMAL_PLACES[denominator.value]}}"


def _value(words: Sequence[str]) -> int | None:
    return value_of([look_up(word) for word in words])


def ordinal_ending(word: str, number: NumberWord) -> str:
    """What is written after the digits and a hyphen: one letter after a vowel, and two after a consonant."""
    return word[-1:] if word[-2] in "аеиоуыья" else word[-2:]


def percent_ending(word: str) -> str | None:
    """An empty string if the word means "percent": Russian writes no ending after the sign."""
    return "" if _PERCENT.fullmatch(word) else None


def is_unit(word: str) -> bool:
    return bool(_UNIT.match(word))


def is_clock_time(phrase: Sequence[str], context: Context) -> bool:
    """Whether words that can be read as an hour and its minutes are meant so."""
    if context.next_word in _AFTER_CLOCK_TIME:
        return True
    if context.previous_word not in _BEFORE_CLOCK_TIME or is_unit(context.next_word):
        return False
    return "ноль" in phrase or (context.previous_word == "в" and not context.next_word)


def is_amount(phrase: Sequence[str], context: Context) -> bool:
    """Whether words that can be read as a number are surely meant as that number."""
    if _BEFORE_VAGUE_AMOUNT.fullmatch(context.previous_word):
        return False
    number = look_up(phrase[0])
    if len(phrase) > 1 or (number and number.ordinal):
        return True
    if number and not number.is_scale and percent_ending(context.next_word) is not None:
        return True
    # один is also "a" and "alone". A bare thousand is seldom meant exactly.
    return bool(number and number.value != 1 and not number.is_scale and phrase[0] not in _OTHER_WORDS)
