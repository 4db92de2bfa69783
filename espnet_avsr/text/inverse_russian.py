"""Spoken Russian numbers as digits."""

from collections.abc import Sequence
from functools import cache
from itertools import product

from espnet_avsr.text.numeral import spell
from espnet_avsr.text.reading import NumberWord, read_number

_SMALL = [*range(20), *range(20, 100, 10), *range(100, 1000, 100)]
_SCALES = [1000**power for power in range(1, 5)]
_FORMS = [{"gender": gender} for gender in "mfn"] + [{"plural": True}]
_NOT_ALONE = {"семью", "сорока", "ста", "нуля", "нулю"}  # a family, a magpie, ...
_PLACES = {10: 1, 100: 2, 1000: 3}


@cache
def _words() -> dict[str, NumberWord]:
    words = {"нуль": NumberWord(0)}
    for case, form in product("ngdaip", _FORMS):
        for value in [*_SMALL, *_SCALES]:
            words[spell(value, "ru", to="ordinal", case=case, **form)] = NumberWord(value, True)
        if "gender" in form:
            for value, animate in product(_SMALL, (True, False)):
                words[spell(value, "ru", case=case, animate=animate, **form)] = NumberWord(value)
            for scale, count in product(_SCALES, (1, 2, 5)):
                words[spell(scale * count, "ru", case=case, **form).split()[-1]] = NumberWord(scale)
    return {word.replace("ё", "е"): number for word, number in words.items()}


@cache
def _thousandths() -> dict[str, int]:
    """By their stems: двухтысячн, стодвадцатитысячн."""
    return {spell(n * 1000, "ru", to="ordinal")[:-2].replace("ё", "е"): n * 1000 for n in range(2, 1000)}


def look_up(word: str) -> NumberWord | None:
    count, thousand, ending = word.replace("ё", "е").partition("тысячн")
    if count and thousand and thousand + ending in _words() and (value := _thousandths().get(count + thousand)):
        return NumberWord(value, True)
    return _words().get(count + thousand + ending)


def read(words: Sequence[str], _sentence: str) -> tuple[list[str], int] | None:
    """The ways to write the number that `words` start with, the shortest first, and how many words it takes."""
    if not (number := read_number(words, look_up)):
        return None
    digits, length, last = str(number.value), number.length, words[number.length - 1]
    if number.last.ordinal:  # one letter of the ending after a vowel, and two after a consonant
        return [digits, f"{digits}-{last[-1:] if last[-2] in 'аеиоуыья' else last[-2:]}"], length
    if "".join(words[length : length + 1]) in ("целых", "целая") and (part := _fraction(words[length + 1 :])):
        digits, length = f"{digits},{part[0]}", length + 1 + part[1]
    if "".join(words[length : length + 1]) in ("процент", "процента", "процентов", "процентам", "процентах"):
        return [f"{digits}%"], length + 1
    # один is also "a" and "alone", and тысячи "thousands".
    if length == 1 and (number.value == 1 or number.value >= 1000 or last in _NOT_ALONE):
        return None
    return [digits], length


def _fraction(words: Sequence[str]) -> tuple[str, int] | None:
    """пять десятых: the digits after the comma, and their number of words."""
    for length, unit in enumerate(map(look_up, words[:5])):
        if unit and unit.ordinal:
            number, places = read_number(words[:length], look_up), _PLACES.get(unit.value)
            fits = number and places and number.length == length and number.value < unit.value
            return (f"{number.value:0{places}}", length + 1) if number and fits else None
    return None
