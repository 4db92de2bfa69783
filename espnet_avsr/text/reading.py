"""The value of number words, in a language that says them from the largest to the smallest."""

from collections.abc import Sequence
from dataclasses import dataclass

THOUSAND = 1000


@dataclass(frozen=True)
class NumberWord:
    value: int
    ordinal: bool = False
    ending: str = ""  # Kazakh: what follows the number in the same word
    cases: frozenset[str] = frozenset()  # Russian: the cases that a cardinal may be in. Empty if any will do
    takes_count: bool = False  # a number before it multiplies it: екі жүз, две тысячи
    needs_count: bool = False  # and without such a number it is no exact amount: тысячи

    @property
    def is_scale(self) -> bool:
        """Whether it is the cardinal "thousand", "million" or a larger one."""
        return self.value >= THOUSAND and not self.ordinal

    @property
    def ends_number(self) -> bool:
        return self.ordinal or bool(self.ending)


@dataclass(frozen=True)
class Context:
    """The words around a spoken number, in lower case. A punctuation mark hides the word beyond it."""

    previous_word: str
    next_word: str
    nearby: str  # several words on each side, whatever marks are between them


def value_of(words: Sequence[NumberWord | None]) -> int | None:
    """The value, if all the words together are one whole number."""
    numbers = [word for word in words if word]
    if not numbers or len(numbers) < len(words) or any(word.ends_number for word in numbers[:-1]):
        return None
    if len(numbers) > 1 and (any(word.value == 0 for word in numbers) or not _cases_agree(numbers)):
        return None
    total = 0
    group = 0  # the part below a thousand that is being read
    limit = THOUSAND  # the group's next word must be less than this
    last_scale = THOUSAND**6
    for word in numbers:
        if word.value >= THOUSAND:
            scale = THOUSAND ** ((len(str(word.value)) - 1) // 3)
            if scale >= last_scale or (group and not word.takes_count) or (word.needs_count and not group):
                return None
            total += (group or 1) * word.value
            group = 0
            limit = THOUSAND
            last_scale = scale
        elif word.takes_count and 0 < group < 10:
            group *= word.value
            limit = word.value
        elif word.value < limit:
            group += word.value
            limit = _limit_after(word)
        else:
            return None
    return total + group


def _limit_after(word: NumberWord) -> int:
    if word.value >= 100:
        return 100
    # Kazakh says 15 as "ten five". Russian, whose words have cases, has one word for it.
    if word.value >= 20 or (word.value == 10 and not word.cases):
        return 10
    return 1


def _cases_agree(words: Sequence[NumberWord]) -> bool:
    """двадцати пяти is 25, but "без двадцати пять" is twenty minutes to five."""
    cases = [word.cases for word in words if word.cases]
    if cases and words[-1].ordinal:  # the words before an ordinal stay in the nominative
        cases.append(frozenset("n"))
    return not cases or bool(frozenset.intersection(*cases))
