"""Writes one phrase of number words with digits: a number, a range, a clock time or a telephone number.

A phrase is written only if all of its words have exactly one such reading. Otherwise it stays in words.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Protocol

from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.reading import THOUSAND, Context, NumberWord, value_of

PLUS = "плюс"
_MAX_RANGE_RATIO = 2  # "fifteen twenty" is a range, and "fourteen thirty" is not
_TELEPHONE_GROUP_DIGITS = (1, 3, 3, 2, 2)


class Language(Protocol):
    """The modules inverse_kazakh and inverse_russian, which explain these functions."""

    CODE: str

    def look_up(self, word: str) -> NumberWord | None: ...
    def starts_phrase(self, word: str) -> bool: ...
    def continuation(self, phrase: Sequence[str], upcoming: Sequence[str]) -> int: ...
    def decimal(self, words: Sequence[str]) -> str | None: ...
    def ordinal_ending(self, word: str, number: NumberWord) -> str: ...
    def percent_ending(self, word: str) -> str | None: ...
    def is_unit(self, word: str) -> bool: ...
    def is_clock_time(self, phrase: Sequence[str], context: Context) -> bool: ...
    def is_amount(self, phrase: Sequence[str], context: Context) -> bool: ...


class Written(NamedTuple):
    text: str  # it has no spaces, so that it can be one word of a transcript
    word_count: int  # of the spoken words that it replaces


@dataclass(frozen=True)
class Phrase:
    words: Sequence[str]
    context: Context
    language: Language
    shares_scale: bool  # a number just before it may count thousands too: от двух до трех тысяч

    def written(self) -> list[Written]:
        """What replaces the words, from the first on. A last "million" stays, and a "percent" after them goes."""
        if telephone := self._telephone():
            return telephone
        if not self.language.is_amount(self.words, self.context):
            return []
        readings = list(self._numbers()) or list(self._clock_times()) or list(self._ranges())
        return readings if len(readings) == 1 else []

    @property
    def _last(self) -> NumberWord | None:
        return self.language.look_up(self.words[-1])

    def _value(self, words: Sequence[str]) -> int | None:
        return value_of([self.language.look_up(word) for word in words])

    def _digits(self, words: Sequence[str]) -> str | None:
        """A whole number or a decimal."""
        if not words:
            return None
        value = self._value(words)
        return self.language.decimal(words) if value is None else str(value)

    def _numbers(self) -> Iterator[Written]:
        digits = self._digits(self.words)
        if self._last and self._last.is_scale and (count := self._digits(self.words[:-1])):
            is_decimal = "," in count and _amount(count) < self._last.value
            is_round = _amount(count) < THOUSAND and (self._last.value > THOUSAND or self.shares_scale)
            if is_decimal or is_round:
                yield Written(count, len(self.words) - 1)
                if not is_decimal:
                    return
        if digits and not _may_lack_thousands(digits):
            yield self._with_ending(digits)

    def _ranges(self) -> Iterator[Written]:
        """Two numbers in a row. The last "thousand" may belong to both: 15–20 мың."""
        for middle in range(1, len(self.words)):
            low = self._digits(self.words[:middle])
            high = self._digits(self.words[middle:])
            if counts := self._range_of_counts(middle):
                yield Written(counts, len(self.words) - 1)
            elif low and high and _is_range(low, high) and self._is_meant_as_range(low, high):
                yield self._with_ending(f"{low}–{high}")

    def _range_of_counts(self, middle: int) -> str | None:
        """The digits before a last scale word that stays. "Million" may have been said after the first count too."""
        if not (self._last and self._last.is_scale):
            return None
        low_words = self.words[:middle]
        if self._last.value > THOUSAND and (word := self.language.look_up(low_words[-1])):
            low_words = low_words[:-1] if word.value == self._last.value else low_words
        low = self._digits(low_words)
        high = self._digits(self.words[middle:-1])
        return f"{low}–{high}" if low and high and _is_range(low, high) and _amount(high) < THOUSAND else None

    def _is_meant_as_range(self, low: str, high: str) -> bool:
        """Small numbers in a row may be a time or a code, and "бес алты" is just "a few"."""
        if self._last and self._last.ordinal:  # in Russian that is a fraction, пять десятых, unless both are years
            return _amount(low) > THOUSAND or (self.language.CODE == "kk" and _amount(high) >= 10)
        has_unit = self.language.is_unit(self.context.next_word)
        return _amount(high) >= 100 or (has_unit and (_amount(high) >= 10 or "," in low + high))

    def _clock_times(self) -> Iterator[Written]:
        if len(self.words) < 2 or (self._last and self._last.ordinal):
            return
        if not self.language.is_clock_time(self.words, self.context):
            return
        for middle in range(1, len(self.words)):
            hour = self._group(self.words[:middle])
            minutes = self._group(self.words[middle:])
            if hour and minutes and len(hour) <= 2 and len(minutes) == 2 and int(hour) <= 24 and int(minutes) < 60:
                yield self._with_ending(f"{hour}:{minutes}")

    def _telephone(self) -> list[Written]:
        """+7 or 8, and then ten digits in the usual groups."""
        has_plus = self.words[0] == PLUS
        words = self.words[1:] if has_plus else self.words
        if self._value(words[:1]) != (7 if has_plus else 8) or (self._last and self._last.ordinal):
            return []
        readings = list(self._groupings(words, _TELEPHONE_GROUP_DIGITS))
        if len({tuple(group.text for group in groups) for groups in readings}) != 1:
            return []
        first, *middle, last = readings[0]
        if has_plus:
            first = Written(f"+{first.text}", first.word_count + 1)
        ending = self._last.ending if self._last else ""
        return [first, *middle, Written(_hyphenated(last.text, ending), last.word_count)]

    def _groupings(self, words: Sequence[str], sizes: Sequence[int]) -> Iterator[list[Written]]:
        """Each way to read all the words as groups with so many digits each."""
        if not sizes and not words:
            yield []
        for length in range(1, len(words) + 1) if sizes else ():
            group = self._group(words[:length])
            if group and len(group) == sizes[0]:
                for rest in self._groupings(words[length:], sizes[1:]):
                    yield [Written(group, length), *rest]

    def _group(self, words: Sequence[str]) -> str | None:
        """Digits that are said as a number after any zeros, or one by one."""
        singles = [self._value([word]) for word in words]
        if all(single is not None and single < 10 for single in singles):
            return "".join(map(str, singles))
        zeros = next(place for place, single in enumerate(singles) if single != 0)
        value = self._value(words[zeros:])
        return None if value is None else str(value).rjust(zeros + len(str(value)), "0")

    def _with_ending(self, digits: str) -> Written:
        """Adds the last word's ending, or the percent sign if that word follows."""
        last, count = self._last, len(self.words)
        is_denominator = self.language.CODE == "ru" and "," in digits  # пять десятых
        if last and last.ordinal and not is_denominator:
            return Written(self._ordinal(digits, last), count)
        if last and last.ending:
            return Written(_hyphenated(digits, last.ending), count)
        percent_ending = self.language.percent_ending(self.context.next_word)
        if percent_ending is not None:
            return Written(_hyphenated(f"{digits}%", percent_ending), count + 1)
        return Written(digits, count)

    def _ordinal(self, digits: str, last: NumberWord) -> str:
        """An ordinal goes without its ending where it would be read as one anyway: 1940 жылы."""
        with_ending = _hyphenated(digits, self.language.ordinal_ending(self.words[-1], last))

        def spoken(form: str) -> str:
            return normalize(f"{self.context.previous_word} {form} {self.context.next_word}", self.language.CODE)

        return digits if spoken(digits) == spoken(with_ending) else with_ending


def _hyphenated(digits: str, ending: str) -> str:
    return f"{digits}-{ending}" if ending else digits


def _amount(digits: str) -> Decimal:
    return Decimal(digits.replace(",", "."))


def _may_lack_thousands(digits: str) -> bool:
    """In speech, "two million five hundred" is more often 2 500 000 than 2 000 500."""
    return bool(re.fullmatch(r"\d+000[1-9][05]0", digits))


def _is_range(low: str, high: str) -> bool:
    """People give ranges whose ends are close (17–18), round (15–20) or years. 19 and 29 are two numbers."""
    start, end = _amount(low), _amount(high)
    return start < end <= _MAX_RANGE_RATIO * start and (end - start <= 3 or end % 5 == 0 or start > THOUSAND)
