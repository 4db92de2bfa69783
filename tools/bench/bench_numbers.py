"""Numbers in both directions, on the twins in kk_news: one sentence, once in words and once with digits.

Blocks of 200 lines go in turn to the half that the rules were tuned on and to the held-out half. Amounts are read by
the small parser below, which shares no code with the package. To list the twins that differ in one half:

    python tools/bench/bench_numbers.py tuning
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from fractions import Fraction
from pathlib import Path

from bench_setup import Row, data_folder

from espnet_avsr.text.inverse import with_digits
from espnet_avsr.text.normalize import normalize

HALVES = ("tuning", "held-out")
_BLOCK_LINES = 200
_MIN_SHARED_WORDS = 0.7  # of the written twin's words without digits

_ONES = "нөл бір екі үш төрт бес алты жеті сегіз тоғыз".split()  # noqa: SIM905
_TENS = "нөл он жиырма отыз қырық елу алпыс жетпіс сексен тоқсан".split()  # noqa: SIM905
_SCALES = {"мың": 10**3, "миллион": 10**6, "миллиард": 10**9, "триллион": 10**12}
_VALUES = {word: 10 * place for place, word in enumerate(_TENS)} | {word: place for place, word in enumerate(_ONES)}
_VALUES |= {"қырқ": 40, "алт": 6, "жет": 7, "ек": 2, "жүз": 100, **_SCALES}  # with the stems before -ау and -еу
_STEM = re.compile("|".join(sorted([*_VALUES, "жарым", "бүтін"], key=len, reverse=True)))
_WRITTEN_AMOUNT = re.compile(
    rf"(?<!\d)(?=(?P<whole>\d+)(?:, ?(?P<decimals>\d+))?(?:–[\d,]+)?(?: (?P<scale>{'|'.join(_SCALES)}))?)"
)

# Ways to say one amount that the digits do not tell apart. Each pattern is replaced in both twins.
_VARIANTS = {
    r"\bбір (?=жүз|мың|милли|трилли)": "",
    r"\bжарым": "бес",
    r"\b(?:бүтін(?: оннан| жүзден)?|[дт][ае]) ": "",
}
SAME, VARIANT, OTHER_WORDS, OTHER_AMOUNT, WRONG = (
    "spelled as in the twin",
    "the same amount, which the speaker said another way",
    "the twins differ in words that are not numbers",
    "the twins disagree on an amount, or it is a code read in pairs",
    "spelled wrongly",
)


@dataclass(frozen=True)
class Twin:
    written: str
    spoken: str


def read_twins(half: str) -> list[Twin]:
    lines = (data_folder() / "text" / "kk_news.txt").read_text("utf-8").splitlines()
    twins = []
    for number in range(1, len(lines)):
        written, spoken = lines[number], lines[number - 1]
        in_half = HALVES[number // _BLOCK_LINES % 2] == half
        if in_half and re.search(r"\d", written) and not re.search(r"\d", spoken):
            words = _words(re.sub(r"\S*\d\S*", " ", written))
            if words and sum(word in _words(spoken) for word in words) >= _MIN_SHARED_WORDS * len(words):
                twins.append(Twin(written, spoken))
    return twins


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def _whole_number(stems: list[str]) -> int | None:
    if not stems or not all(stem in _VALUES for stem in stems):
        return None
    total = group = 0
    for stem in stems:
        if stem in _SCALES:
            total, group = total + (group or 1) * _SCALES[stem], 0
        elif stem == "жүз":
            group = (group or 1) * 100
        else:
            group += _VALUES[stem]
    return total + group


def _spoken_amount(stems: list[str]) -> Fraction | None:
    if (whole := _whole_number(stems)) is not None:
        return Fraction(whole)
    if len(stems) > 1 and stems[-1] in _SCALES:
        count = _spoken_amount(stems[:-1])
        return count and count * _SCALES[stems[-1]]
    if stems[-1] == "жарым" and (whole := _whole_number(stems[:-1])):
        return whole + Fraction(1, 2)
    if "бүтін" in stems[:-2]:
        mark = stems.index("бүтін")
        whole, denominator, numerator = map(_whole_number, (stems[:mark], [stems[mark + 1]], stems[mark + 2 :]))
        if whole is not None and denominator and numerator is not None:
            return whole + Fraction(numerator, denominator)
    return None


def spoken_amounts(text: str) -> set[Fraction]:
    """The amount of every stretch of number words."""
    stems = [stem[0] if (stem := _STEM.match(word)) else "" for word in _words(text)]
    amounts = set()
    for start in range(len(stems)):
        for stop in range(start + 1, len(stems) + 1):
            if not stems[stop - 1]:
                break
            if (amount := _spoken_amount(stems[start:stop])) is not None:
                amounts.add(amount)
    return amounts


def written_amounts(text: str) -> list[set[Fraction]]:
    """For each number in digits, what it may stand for. This corpus writes 2,5 as "2, 5"."""
    found = []
    for number in _WRITTEN_AMOUNT.finditer(text):
        readings = {Fraction(number["whole"]), Fraction(f"{number['whole']}.{number['decimals'] or 0}")}
        found.append(readings | {reading * _SCALES.get(number["scale"], 1) for reading in readings})
    return found


def _agree(twin: Twin) -> bool:
    """Whether the spoken twin says every number of the written one."""
    said = spoken_amounts(twin.spoken)
    return all(readings & said for readings in written_amounts(twin.written))


def kind_of_spelling(twin: Twin) -> str:
    ours, theirs = normalize(twin.written), normalize(twin.spoken)
    if ours == theirs:
        return SAME
    for pattern, replacement in _VARIANTS.items():
        ours, theirs = re.sub(pattern, replacement, ours), re.sub(pattern, replacement, theirs)
    if ours == theirs:
        return VARIANT
    our_words, their_words = ours.split(), theirs.split()
    differing = []
    for kind, start, stop, their_start, their_stop in SequenceMatcher(None, our_words, their_words).get_opcodes():
        if kind != "equal":
            differing += our_words[start:stop] + their_words[their_start:their_stop]
    if not any(map(_STEM.match, differing)):
        return OTHER_WORDS
    return WRONG if _agree(twin) else OTHER_AMOUNT


def spelling_changes_amount(twin: Twin) -> bool:
    """Whether an amount that both twins have is missing from our words."""
    in_both = set().union(*written_amounts(twin.written)) & spoken_amounts(twin.spoken)
    ours = spoken_amounts(normalize(twin.written))
    return not all(amount in ours for amount in in_both)


def digits_change_amount(twin: Twin) -> bool:
    """Whether we write a number that the written twin has neither in digits nor in words."""
    allowed = set().union(*written_amounts(twin.written), spoken_amounts(twin.written))
    ours = with_digits(twin.spoken, "kk").replace(", ", "; ")
    for number in re.finditer(rf"(?P<digits>\d+(?:,\d+)?)(?:–[\d,]+)?(?: (?P<scale>{'|'.join(_SCALES)}))?", ours):
        amount = Fraction(number["digits"].replace(",", "."))
        if amount * _SCALES.get(number["scale"], 1) not in allowed:
            return True
    return False


def measure(_scratch: Path) -> Iterator[Row]:
    for half in HALVES:
        twins = read_twins(half)
        kinds = Counter(map(kind_of_spelling, twins))
        for kind in (SAME, VARIANT, OTHER_WORDS, OTHER_AMOUNT):
            yield Row(f"{half}: {kind}", f"{kinds[kind]} of {len(twins)} ({kinds[kind] / len(twins):.1%})")
        share = kinds[WRONG] / len(twins)
        yield Row(f"{half}: {WRONG}", f"{kinds[WRONG]} of {len(twins)} ({share:.1%})", "2%", share <= 0.02)
        consistent = [twin for twin in twins if _agree(twin)]
        for direction, changes in (("spelling", spelling_changes_amount), ("digits", digits_change_amount)):
            changed = sum(map(changes, consistent))
            yield Row(f"{half}: amounts changed by {direction}", f"{changed} in {len(consistent)}")
        written = sum(bool(re.search(r"\d", with_digits(twin.spoken, "kk"))) for twin in twins)
        yield Row(f"{half}: spoken twins that get digits", f"{written / len(twins):.1%}")


if __name__ == "__main__":
    for each in read_twins(sys.argv[1]):
        if (found_kind := kind_of_spelling(each)) in (WRONG, OTHER_AMOUNT):
            print(f"{found_kind}\t{each.written}\t{each.spoken}")
        if _agree(each) and spelling_changes_amount(each):
            print(f"amount changed by spelling\t{each.written}\t{each.spoken}")
        if _agree(each) and digits_change_amount(each):
            print(f"amount changed by digits\t{each.written}\t{with_digits(each.spoken, 'kk')}")
