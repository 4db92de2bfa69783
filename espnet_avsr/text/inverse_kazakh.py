"""What inverse normalisation needs to know of Kazakh."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from espnet_avsr.text.kazakh import DENOMINATORS
from espnet_avsr.text.kazakh_endings import ENDING, ordinal
from espnet_avsr.text.numeral import spell
from espnet_avsr.text.reading import THOUSAND, Context, NumberWord, value_of

CODE = "kk"

_VALUES = [*range(10), *range(10, 101, 10), *(THOUSAND**power for power in range(1, 5))]
_WHOLE = "бүтін"
_HALF = "жарым"
_SPOKEN_DECIMAL_MARKS = (_WHOLE, "да", "де", "та", "те", "нүкте", "үтір")  # "үш те бес" may be 3,5, or "both 3 and 5"

_NEVER_NUMBERS = re.compile(r"үшін(?!ш)|алтын(?!ш)")  # "for", "gold"
# These can be a number with an ending, but are more often another word.
_LOOK_ALIKES = re.compile(
    r"""он(?:ы(?!н?ш)|да(?!ғы)|ан|ың)   # him, there, from him, his
    | бірдей | бірлі[кг]                # the same; unit
    | жетім(?!ен) | бесті$ | қырқ$      # orphan; a horse of five years; shear
    | \w+шіден$                         # firstly, secondly
    | \w+[дт][ае][ғг][ае]н              # tens of, hundreds of
    """,
    re.VERBOSE,
)
_CASE_ENDING = re.compile(r"[ғқгк][ае]|[дт][ае](?:[ғг][ыі])?|[дтн][ае]н|[дтн][ыі]ң?|[мбп]ен")
_ABLATIVE_ENDING = re.compile(r"[дтн][ае]н")
_PERCENT = re.compile(r"(?:пайыз|процент)(?P<ending>\w*)")
_MEASURE = re.compile(
    r"пайыз|процент|теңге|доллар|еуро|рубл|градус|(?:кило|санти|милли)?(?:метр|грам|литр)|тонна|шақырым|гектар"
)
_COUNTED = re.compile(r"жыл|ай(?:\b|[дғл])|апта|күн|тәулік|сағат|минут|секунд|адам|рет\b|есе(?![пб])|жас")
_BEFORE_CLOCK_TIME = ("сағат", "таңғы", "түскі", "кешкі", "түнгі")
_BEFORE_VAGUE_AMOUNT = re.compile(r"(?:бір|әлде)?неше|қанша|пәлен\w*|талай|жарты|жарым|\w+[дт][ае][ғг][ае]н")
_RUSSIAN_WORD = re.compile(r"\b(?:и|в|с|я|не|на|что|это|был|как|но|мне|же|уже|\w+(?:ает|ует|ится|ался|азал|ил))\b")

# жеті is also "week", and тоқсан "quarter of a year". These words show which is meant.
_PERIODS = (7, 90)
_BEFORE_PERIOD = re.compile(r"өткен|келесі|келер|осы|сол|бұл|әр|әрбір|соңғы|алғашқы|алдағы|жылдың|биылғы|[ivі]+")
_AFTER_PERIOD = re.compile(r"сайын|бойы\w*|ішінде\w*|бұрын|өт[ктс]\w*|қорытынды\w*|соң\w*|басы\w*|аяғы\w*")
_AFTER_AMOUNT = ("астам", "аса", "жуық", "тарта", "астамы", "жуығы")


@cache
def _stems() -> dict[str, NumberWord]:
    stems = {}
    for value in _VALUES:
        word = spell(value, "kz").split()[-1]
        stems[word] = NumberWord(value, takes_count=value >= 100)
        stems[ordinal(word)] = replace(stems[word], ordinal=True)
    return stems | {"қырықыншы": stems["қырқыншы"], "қырқ": stems["қырық"]}


@lru_cache(1 << 16)
def look_up(word: str) -> NumberWord | None:
    if _NEVER_NUMBERS.match(word) or _LOOK_ALIKES.match(word):
        return None
    for stem, number in _stems_at_start(word):
        if ENDING.fullmatch(ending := word.removeprefix(stem)):
            return replace(number, ending=ending)
    return None


def _stems_at_start(word: str) -> list[tuple[str, NumberWord]]:
    """The longest first."""
    if not word.startswith(tuple(_stems())):
        return []
    return [(stem, _stems()[stem]) for stem in sorted(_stems(), key=len, reverse=True) if word.startswith(stem)]


def starts_phrase(word: str) -> bool:
    return look_up(word) is not None


def continuation(phrase: Sequence[str], upcoming: Sequence[str]) -> int:
    """How many of the upcoming words belong to the same number as `phrase`, or may do so."""
    last, following = look_up(phrase[-1]), look_up(upcoming[0])
    if last and last.ordinal:  # бірінші тоқсан, "the first quarter"
        return int(bool(following and following.value in _PERIODS and not following.ordinal and not last.ending))
    if last and last.ending:  # only a denominator goes on: екі бүтін оннан бес, үштен бір
        if not (following and _ABLATIVE_ENDING.fullmatch(last.ending)):
            return 0
        is_fraction = len(phrase) == 1 and following.value < last.value <= 10
        if _WHOLE in phrase:
            after_mark = phrase[phrase.index(_WHOLE) + 1 :]
            is_fraction = len(after_mark) == 1 or " ".join(after_mark) in DENOMINATORS
        return int(is_fraction)
    if following or upcoming[0].startswith(_HALF):
        return 1
    if upcoming[0] in _SPOKEN_DECIMAL_MARKS and any(map(look_up, upcoming[1:2])):
        return 2
    if _NEVER_NUMBERS.match(upcoming[0]):
        return 0
    # A word that starts like the number's next word may be just that: он бесжылдық, жиырма бірдей.
    return int(any(value_of([last, number]) for _, number in _stems_at_start(upcoming[0])))


def decimal(words: Sequence[str]) -> str | None:
    """The digits, if all the words are one decimal: екі бүтін оннан бес, or екі жарым."""
    if words[-1] == _HALF:
        whole = _plain_value(words[:-1])
        # "Бір мың жарым" is 1500, and "жүз жарым" is 150.
        return f"{whole},5" if whole and whole % 100 else None
    if _WHOLE not in words:
        return None
    mark = words.index(_WHOLE)
    whole, decimals = _plain_value(words[:mark]), _decimals(words[mark + 1 :])
    return f"{whole},{decimals}" if whole is not None and decimals else None


def _decimals(words: Sequence[str]) -> str | None:
    for places, denominator in enumerate(map(str.split, DENOMINATORS), 1):
        if list(words[: len(denominator)]) == denominator:
            numerator = value_of([look_up(word) for word in words[len(denominator) :]])
            return f"{numerator:0{places}}" if numerator is not None and numerator < 10**places else None
    zeros = 1 if len(words) > 1 and words[0] == "нөл" else 0  # with no denominator: бүтін бес, бүтін нөл бес
    numerator = value_of([look_up(word) for word in words[zeros:]])
    return f"{numerator:0{zeros + 1}}" if numerator and numerator < 100 // 10**zeros else None


def _plain_value(words: Sequence[str]) -> int | None:
    numbers = [look_up(word) for word in words]
    return None if any(number and number.ends_number for number in numbers) else value_of(numbers)


def ordinal_ending(word: str, number: NumberWord) -> str:
    """What is written after the digits and a hyphen."""
    return word.removesuffix(number.ending)[-2:] + number.ending


def percent_ending(word: str) -> str | None:
    """The word's ending, if it means "percent"."""
    percent = _PERCENT.fullmatch(word)
    return percent["ending"] if percent and ENDING.fullmatch(percent["ending"]) else None


def is_unit(word: str) -> bool:
    return bool(_MEASURE.match(word) or _COUNTED.match(word))


def is_clock_time(phrase: Sequence[str], context: Context) -> bool:
    """Whether words that can be read as an hour and its minutes are meant so."""
    if _MEASURE.match(context.next_word) or context.next_word.startswith(("минут", "секунд")):
        return False
    on_the_hour = phrase[-2] == "нөл" and phrase[-1].startswith(("нөлд", "нөлг"))
    return context.previous_word in _BEFORE_CLOCK_TIME or on_the_hour


def is_amount(phrase: Sequence[str], context: Context) -> bool:
    """Whether words that can be read as a number are surely meant as that number."""
    if _BEFORE_VAGUE_AMOUNT.fullmatch(context.previous_word) or " ".join(phrase) == "екі жүзді":  # "two-faced"
        return False
    if phrase[-1] == _HALF and context.previous_word in _BEFORE_CLOCK_TIME:  # half past
        return False
    number = look_up(phrase[0])
    if len(phrase) > 1 or not number or number.ordinal:
        return True
    if number.value in _PERIODS and context.previous_word not in _BEFORE_CLOCK_TIME and _is_period(number, context):
        return False
    # бір is also "a", and жүз "face" and "swim". A bare thousand is seldom meant exactly.
    has_other_meaning = number.value in (1, 100) or number.is_scale
    if number.ending:
        return not has_other_meaning and bool(_CASE_ENDING.fullmatch(number.ending))
    if number.value > THOUSAND:
        return False
    if _MEASURE.match(context.next_word) or (number.value != 1 and _COUNTED.match(context.next_word)):
        return True
    if number.value == 10:  # он is Russian for "he"
        return not _RUSSIAN_WORD.search(context.nearby)
    return not has_other_meaning


def _is_period(number: NumberWord, context: Context) -> bool:
    if number.ending:
        return context.next_word not in _AFTER_AMOUNT
    if is_unit(context.next_word):
        return False
    return bool(_BEFORE_PERIOD.fullmatch(context.previous_word) or _AFTER_PERIOD.fullmatch(context.next_word))
