"""Reading a transcript that has no times, as words that remember their line and their speaker's label."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from espnet_avsr.align.text_matching import AT_BREAK, AT_COMMA, INSIDE_PHRASE, Token
from espnet_avsr.curation.spoken_text import LabelReader, without_sounds
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.text.normalize import normalize

_TIME = r"[\[(]?\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?[\])]?"
_NAME_AND_TIME = re.compile(rf"(?P<name>[^\W\d][^:]{{0,40}}?)\s+{_TIME}:?")  # a line of its own, above each turn
_TIME_BEFORE_LABEL = re.compile(rf"^{_TIME}\s+(?=[^:]{{1,40}}:\s)")
_MARKDOWN = re.compile(r"^#+\s+|^[*•]\s+|\*\*|__")
_SENTENCE_END = re.compile(r"[.!?…][\"»”')]*$")
_OTHER_BREAK = re.compile(r"[:)][,;\"»”']*$")
_LINE_NUMBER = re.compile(rf"{_TIME}|\S*\d[-_]\d+[-_]\d\S*")  # a time or an utterance's id
_NUMERAL = re.compile(r"\d|^[IVXLC]+$")
_MAX_NUMBER_WORDS = 6


@dataclass(frozen=True)
class TextWord:
    """`typed` is several words where their reading depends on each other, as in "1991 жылы".

    `turn` counts the changes of speaker before this word.
    """

    typed: str
    token: Token
    line: int
    speaker: str | None
    turn: int

    @property
    def ends_sentence(self) -> bool:
        return ends_sentence(self.typed)


def read_untimed_text(path: Path, lang: str | None) -> list[TextWord]:
    lines = [_without_layout(line) for line in read_text(path).split("\n")]
    lang = lang or language_of(" ".join(lines))
    labels = LabelReader(lines)
    has_sentences = any(re.search(r"\w[.!?] ", line) for line in lines)
    words: list[TextWord] = []
    speaker = None
    turn = 0
    for number, (line_before, line) in enumerate(pairwise(["", *lines]), 1):
        is_wrapped = has_sentences and bool(line_before) and line[:1].islower()
        for passage in labels.passages([line]):
            if passage.starts_turn:
                speaker = passage.speaker
                turn += 1
            typed = without_sounds(passage.text).split()
            first_cost = INSIDE_PHRASE if is_wrapped and not passage.starts_turn else AT_BREAK
            for span, token in _tokens(typed, lang, first_cost):
                words.append(TextWord(" ".join(typed[span.start : span.stop]), token, number, speaker, turn))
    if not words:
        raise UserError(f"{shown(path)} has no words: type what is said, or leave the file out to use the model's")
    return words


def ends_sentence(word: str) -> bool:
    return bool(_SENTENCE_END.search(word))


def language_of(text: str) -> str:
    """The language in which the numbers of a text are most likely read."""
    cyrillic = len(re.findall(r"[\u0400-\u04ff]", text))
    if cyrillic < len(re.findall(r"[a-zA-Z]", text)):
        return "en"
    return "kk" if re.search(r"[әғқңөұүһі]", text.lower()) else "ru"


def spoken_units(words: Sequence[str], lang: str) -> list[tuple[range, str]]:
    """Groups of words that are normalised together, each with its spelling.

    A number takes the next word with it, and a mark that stands alone joins its neighbour.
    """
    spans: list[range] = []
    takes_next = False
    for number, word in enumerate(words):
        is_mark = not re.search(r"\w", word)
        if spans and (is_mark or takes_next):
            spans[-1] = range(spans[-1].start, number + 1)
        else:
            spans.append(range(number, number + 1))
        open_number = bool(_NUMERAL.search(word)) and word != "I" and word[-1] not in ".,!?;:)"
        is_layout = number == 0 and bool(_LINE_NUMBER.fullmatch(word))
        only_marks = is_mark and (len(spans[-1]) == 1 or takes_next)
        takes_next = ((open_number and not is_layout) or only_marks) and len(spans[-1]) < _MAX_NUMBER_WORDS
    return [(span, normalize(" ".join(words[span.start : span.stop]), lang)) for span in spans]


def _tokens(typed: Sequence[str], lang: str, first_cost: int) -> Iterator[tuple[range, Token]]:
    for span, letters in spoken_units(typed, lang):
        token = Token(letters, first_cost)
        if span.start:
            token = replace(token, skip_cost=_skip_cost(typed, span.start))
        if letters:
            yield span, token


def _skip_cost(typed: Sequence[str], position: int) -> int:
    before = typed[position - 1]
    if ends_sentence(before) or _OTHER_BREAK.search(before) or typed[position].startswith("("):
        return AT_BREAK
    if position == 1 and _LINE_NUMBER.fullmatch(before):
        return AT_BREAK
    return AT_COMMA if before[-1] in ",;-–—" else INSIDE_PHRASE


def _without_layout(line: str) -> str:
    """Removes Markdown's marks, and turns the headers that transcription services write into plain labels."""
    line = _TIME_BEFORE_LABEL.sub("", _MARKDOWN.sub("", " ".join(line.replace("\ufeff", "").split())))
    header = _NAME_AND_TIME.fullmatch(line)
    return f"{header['name']}:" if header and header["name"].istitle() else line
