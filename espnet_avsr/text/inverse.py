"""Inverse normalisation: spoken Kazakh and Russian numbers as digits. Every other word stays as it is."""

import re
from collections.abc import Iterator, Sequence

from espnet_avsr.io.errors import UserError
from espnet_avsr.text import inverse_kazakh, inverse_russian
from espnet_avsr.text.normalize import normalize

_READERS = {"kk": inverse_kazakh.read, "ru": inverse_russian.read}
_TOKEN = re.compile(r"(\W*)(.*?)(\W*)", re.DOTALL)
_LONGEST, _CONTEXT = 30, 6  # words


def with_digits(text: str, lang: str) -> str:
    return " ".join(written for _, _, written in written_forms(text.split(), lang))


def written_forms(tokens: Sequence[str], lang: str) -> Iterator[tuple[int, int, str]]:
    """(start, stop, text) over all the tokens, which may have capitals and marks. Kazakh speech has Russian in it."""
    if lang not in _READERS:
        raise UserError("numbers can be written as digits in Kazakh and Russian only")
    parts = [found.groups() for token in tokens if (found := _TOKEN.fullmatch(token))]
    words, start = [word.lower() for _, word, _ in parts], 0
    while start < len(tokens):
        stop, written = start + 1, tokens[start]
        if is_number_word(words[start]):
            end = min(start + _LONGEST, len(tokens))  # a mark ends a number
            end = next((n for n in range(start + 1, end) if parts[n - 1][2] or parts[n][0]), end)
            before = words[start - 1] if start and not (parts[start - 1][2] or parts[start][0]) else ""
            around = " ".join(words[max(0, start - _CONTEXT) : start + _CONTEXT])
            if found_number := _number(before, words[start:end], around, lang):
                stop = start + found_number[1]
                written = parts[start][0] + found_number[0] + parts[stop - 1][2]
        yield start, stop, written
        start = stop


def is_number_word(word: str) -> bool:
    return bool(inverse_kazakh.look_up(word) or inverse_russian.look_up(word))


def _number(before: str, words: list[str], around: str, lang: str) -> tuple[str, int] | None:
    for code in dict.fromkeys([lang, "ru"]):
        if found := _READERS[code](words, around):
            forms, length = found
            neighbours = (before, *words[length : length + 1])
            if (
                forms[0].isdigit() and len(forms) == length == 1 and any(map(_is_cardinal, neighbours))
            ):  # бес алты: a few
                return None
            # An ordinal goes without its ending where it would be read so anyway: 1940 жылы.
            spoken = [normalize(" ".join([form, *words[length : length + 2]]), code) for form in forms]
            return forms[spoken.index(spoken[-1])], length
    return None


def _is_cardinal(word: str) -> bool:
    found = inverse_kazakh.look_up(word) or inverse_russian.look_up(word)
    return bool(found and not found.ordinal and not found.ending and found.value < 10)
