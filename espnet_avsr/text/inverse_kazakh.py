"""Spoken Kazakh numbers as digits."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from espnet_avsr.text.kazakh import ENDING, PARTS, ordinal
from espnet_avsr.text.numeral import spell
from espnet_avsr.text.reading import NumberWord, read_number

_VALUES = [*range(10), *range(10, 101, 10), *(1000**power for power in range(1, 5))]
# Words that only look like a number with an ending.
_LOOK_ALIKES = re.compile(
    r"үшін(?!ш)|алтын(?!ш)|он(?:ы(?!н?ш)|да(?!ғы)|ан|ың)|бірі(?!нші)|бірд|біре|\w+шіден$|\w+[дт][ае][ғг][ае]н"
)
_CASE = re.compile(r"[ғқгк][ае]|[дт][ае](?:[ғг][ыі])?|[дтн][ае]н|[дтн][ыі]ң?|[мбп]ен")
_PERCENT = re.compile(r"(?:пайыз|процент)(\w*)")
_UNIT = re.compile(
    r"пайыз|процент|теңге|доллар|еуро|рубл|градус|(?:кило|санти|милли)?(?:метр|грамм|литр)|тонна|шақырым"
)
_COUNTED = re.compile(r"жыл|ай\b|күн|сағат|минут|секунд|адам|рет\b|есе\b|жас")
_RUSSIAN = re.compile(r"\b(?:и|в|с|я|не|на|что|это|был|как|но|мне|же|уже|\w+(?:ает|ует|ится|ался|азал|ил))\b")


@cache
def _stems() -> dict[str, NumberWord]:
    cardinals = {spell(value, "kz").split()[-1]: value for value in _VALUES}
    stems = {word: NumberWord(value) for word, value in cardinals.items()}
    stems |= {ordinal(word): NumberWord(value, True) for word, value in cardinals.items()}
    return stems | {"қырықыншы": NumberWord(40, True), "қырқ": NumberWord(40)}


@lru_cache(1 << 16)
def look_up(word: str) -> NumberWord | None:
    if _LOOK_ALIKES.match(word) or word == "қырқ":
        return None
    for cut in range(len(word), 1, -1):
        if (stem := _stems().get(word[:cut])) and ENDING.fullmatch(word[cut:]):
            return NumberWord(stem.value, stem.ordinal, word[cut:])
    return None


def read(words: Sequence[str], sentence: str) -> tuple[list[str], int] | None:
    """The ways to write the number that `words` start with, the shortest first, and how many words it takes."""
    if not (number := read_number(words, look_up)):
        return None
    digits, length, last = str(number.value), number.length, number.last
    if last.ordinal:
        ending = "шы" if words[length - 1].removesuffix(last.ending).endswith("ы") else "ші"
        return [digits, f"{digits}-{ending}{last.ending}"], length
    if not last.ending and words[length : length + 1] == ["бүтін"] and (fraction := _fraction(words[length + 1 :])):
        digits, length, last = f"{digits},{fraction[0]}", length + 1 + fraction[1], fraction[2]
    after = "".join(words[length : length + 1])
    if not last.ending and (percent := _PERCENT.fullmatch(after)) and ENDING.fullmatch(percent[1]):
        return [f"{digits}%{f'-{percent[1]}' if percent[1] else ''}"], length + 1
    if length == 1 and not _is_a_number_alone(last, after, sentence):
        return None
    return [f"{digits}-{last.ending}" if last.ending else digits], length


def _fraction(words: Sequence[str]) -> tuple[str, int, NumberWord] | None:
    """оннан бес: the digits after the comma, their number of words, and the last."""
    for places, part in enumerate(map(str.split, PARTS), 1):
        number = read_number(words[len(part) :], look_up) if list(words[: len(part)]) == part else None
        if number and not number.last.ordinal and number.value < 10**places:
            return f"{number.value:0{places}}", len(part) + number.length, number.last
    return None


def _is_a_number_alone(word: NumberWord, after: str, sentence: str) -> bool:
    """бір is also "a", жүз "face" and "swim", and он Russian for "he". A bare thousand is seldom meant exactly."""
    if word.ending:
        return word.value not in (1, 100) and word.value < 1000 and bool(_CASE.fullmatch(word.ending))
    if _UNIT.match(after) or (word.value != 1 and _COUNTED.match(after)):
        return True
    return not _RUSSIAN.search(sentence) if word.value == 10 else word.value not in (1, 100) and word.value < 1000
