"""Reading number words back into a value, in any language that says them from the largest down."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class NumberWord:
    value: int
    ordinal: bool = False
    ending: str = ""  # Kazakh: what follows the number in the word. A number ends with such a word.


@dataclass(frozen=True)
class Reading:
    value: int
    length: int  # in words
    last: NumberWord


def read_number(words: Sequence[str], look_up: Callable[[str], NumberWord | None]) -> Reading | None:
    """The longest number that `words` start with."""
    total, group, room, scale, reading = 0, 0, 1000, 10**18, None
    for length, word in enumerate(words, 1):
        if not (found := look_up(word)) or (found.value == 0 and reading):
            break
        value = found.value
        if value >= 1000:
            size = 1000 ** ((len(str(value)) - 1) // 3)
            if size >= scale or (group and value != size):
                break
            total, group, room, scale = total + (group or 1) * value, 0, 1000, size
        elif value == 100 and 0 < group < 10 and word.startswith("ж"):  # екі жүз
            group, room = group * 100, 100
        elif value < room:
            group, room = group + value, 100 if value >= 100 else 10 if value >= 20 or word == "он" else 1
        else:
            break
        reading = Reading(total + group, length, found)
        if found.ordinal or found.ending or value == 0:
            break
    return reading
