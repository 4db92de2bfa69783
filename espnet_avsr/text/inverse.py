"""Inverse normalisation: spoken Kazakh and Russian numbers as digits. Every other word stays as it is.

Neighbouring words that may belong to one number form a phrase. A phrase is written as a whole or not at all, because
digits for a part of it would show another amount.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from espnet_avsr.io.errors import UserError
from espnet_avsr.text import inverse_kazakh, inverse_russian
from espnet_avsr.text.reading import THOUSAND, Context, NumberWord
from espnet_avsr.text.written_number import PLUS, Language, Phrase, Written

# Kazakh speech has Russian numbers in it.
_LANGUAGES: dict[str, list[Language]] = {"kk": [inverse_kazakh, inverse_russian], "ru": [inverse_russian]}
DIGIT_LANGUAGES = tuple(_LANGUAGES)
_TOKEN = re.compile(r"(?P<opening>\W*)(?P<word>(?:.*\w)?)(?P<closing>\W*)", re.DOTALL)
_HESITATION = re.compile(r"[ыіэ]+м*|[аеәо]{2,}м*|м{2,}")
_HYPHEN = re.compile("[-‐‑–]")
_MAX_PHRASE_WORDS = 30
_LOOK_AHEAD_WORDS = 3
_NEARBY_WORDS = 6


@dataclass(frozen=True)
class _Token:
    opening: str  # the punctuation before the word
    word: str  # in lower case
    closing: str


def with_digits(text: str, lang: str) -> str:
    return " ".join(written for _, _, written in written_forms(text.split(), lang))


def is_number_word(word: str) -> bool:
    return bool(inverse_kazakh.look_up(word) or inverse_russian.look_up(word))


def written_forms(texts: Sequence[str], lang: str) -> Iterator[tuple[int, int, str]]:
    """Yields (start, stop, text) for each written word, which replaces `texts[start:stop]`.

    The spoken words may have capitals and punctuation.
    """
    if lang not in _LANGUAGES:
        raise UserError("numbers can be written as digits in Kazakh and Russian only")
    tokens = [_token(text) for text in texts]
    start = 0
    while start < len(tokens):
        end, written = _read_phrase(tokens, start, _LANGUAGES[lang])
        for text, word_count in written:
            stop = start + word_count
            yield start, stop, tokens[start].opening + text + tokens[stop - 1].closing
            start = stop
        for place in range(start, end):
            yield place, place + 1, texts[place]
        start = max(start, end)


def _token(text: str) -> _Token:
    parts = _TOKEN.fullmatch(text)
    assert parts  # the pattern matches any text
    word = parts["word"].lower()
    if _HESITATION.fullmatch(word):  # transcribers put these in brackets, which do not end a number
        return _Token("", word, parts["closing"].lstrip(")"))
    return _Token(parts["opening"], word, parts["closing"])


def _read_phrase(tokens: Sequence[_Token], start: int, languages: Sequence[Language]) -> tuple[int, list[Written]]:
    """Where the phrase at `start` ends, and its written form if it has one. Any other word is a phrase of one."""
    has_plus = tokens[start].word == PLUS and bool(_words_after(tokens, start))
    first = start + 1 if has_plus else start
    if not _is_numeric(tokens[first].word, languages):
        return start + 1, []
    language = next((each for each in languages if each.starts_phrase(tokens[first].word)), languages[0])
    end = _phrase_end(tokens, first, language, languages)
    if end - start > _MAX_PHRASE_WORDS:
        return end, []
    nearby = " ".join(token.word for token in tokens[max(0, start - _NEARBY_WORDS) : end + _NEARBY_WORDS])
    previous_word = tokens[start - 1].word if start > 0 and _words_after(tokens, start - 1) else ""
    context = Context(previous_word, "".join(_words_after(tokens, end - 1)[:1]), nearby)
    shares_scale = _ends_in_small_number([token.word for token in tokens[max(0, start - 2) : start]], languages)
    written = Phrase([token.word for token in tokens[start:end]], context, language, shares_scale).written()
    if has_plus and not written:  # it is no telephone number, so the next word starts a phrase of its own
        return first, []
    return end, written


def _phrase_end(tokens: Sequence[_Token], start: int, language: Language, languages: Sequence[Language]) -> int:
    words = [tokens[start].word]
    while upcoming := _words_after(tokens, start + len(words) - 1):
        count = language.continuation(words[-_MAX_PHRASE_WORDS:], upcoming)
        last = _look_up(_HYPHEN.split(words[-1])[-1], languages)
        if not count and not (last and last.ends_number):
            # The speaker may go on with the number after a hesitation, or in the other language.
            skipped = 1 if _HESITATION.fullmatch(upcoming[0]) else 0
            if any(_is_numeric(word, languages) for word in upcoming[skipped : skipped + 1]):
                count = skipped + 1
        if not count:
            break
        words += upcoming[:count]
    return start + len(words)


def _words_after(tokens: Sequence[_Token], place: int) -> list[str]:
    """The next few words, as far as a punctuation mark."""
    words = []
    for following in range(place + 1, min(place + 1 + _LOOK_AHEAD_WORDS, len(tokens))):
        if tokens[following - 1].closing or tokens[following].opening:
            break
        words.append(tokens[following].word)
    return words


def _is_numeric(word: str, languages: Sequence[Language]) -> bool:
    """Whether it is a number word, is in digits already, or has a number word beside a hyphen: бес-ақ, Т-жетпіс."""
    parts = _HYPHEN.split(word)
    return word[:1].isdecimal() or any(language.starts_phrase(part) for language in languages for part in parts)


def _look_up(word: str, languages: Sequence[Language]) -> NumberWord | None:
    return next((number for language in languages if (number := language.look_up(word))), None)


def _ends_in_small_number(words: Sequence[str], languages: Sequence[Language]) -> bool:
    """Whether the last number word among them is a cardinal below a thousand."""
    numbers = [number for word in words if (number := _look_up(word, languages))]
    return bool(numbers) and numbers[-1].value < THOUSAND and not numbers[-1].ordinal
