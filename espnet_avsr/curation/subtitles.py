"""Reading subtitles as timed, spoken words, each word once, with the speakers' labels kept apart.

SRT, WebVTT and SBV are read here, since pysubs2 drops a last line that is a number, and words in braces.
It reads the other formats.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from espnet_avsr.curation.spoken_text import LabelReader, without_sounds
from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.files import read_text, shown

_PYSUBS2_FORMATS = {".ass": "ass", ".ssa": "ssa", ".ttml": "ttml", ".dfxp": "ttml"}
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".sbv", *_PYSUBS2_FORMATS)

_TIME = r"(?:\d+:)?\d+:\d+(?:[.,]\d+|:\d{3})?"
_TIMING = re.compile(rf"\s*({_TIME})(?:\s*[-–—]+\s*>\s*|\s*→\s*|,(?=\d+:\d+:\d+\.))({_TIME})(?:\s.*)?")
_COMMENT_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")

_VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]+)>")
_LINE_BREAK = re.compile(r"<\s*/?br\s*/?\s*>|\\N", re.IGNORECASE)
_WORD_TIME = re.compile(rf"<{_TIME}>")
_TAG = rf"<rt\b[^<>]*>[^<>]*|<{_TIME}>|< */? *[ibus] *>|</?[a-z][^<>]*>"
_STYLE_CODE = r"\{\\[^{}]*\}|\{(?:/?[ibus]|[ycfsp]:[^{}]*)\}"
_MARKUP = re.compile(f"{_TAG}|{_STYLE_CODE}", re.IGNORECASE)
# WebVTT has no codes in braces, but a file that was converted from SRT may keep a position before its first word.
_LITERAL_BRACE = re.compile(r"\{(?!\\an\d\}\S)")
_ENTITY = re.compile(r"&#?\w+;")
_INVISIBLE = re.compile("[\u2060\u200b\u200e\u200f\u202a-\u202e\ufeff]")
_CREDITS = re.compile(
    r"(?:subtitle[sd]|captions|captioning|captioned|sync(?:ed)?(?: (?:and|&) correct\w+)?) by\b|(?:www\.|https?://)\S+$"
    r"|субтитры (?:сделал|подготов|создавал)|редактор субтитров|субтитр\w* (?:жасаған|дайындаған)",
    re.IGNORECASE,
)

_TOUCHING_MS = 50  # a cue that starts this soon after another continues it on the screen


@dataclass(frozen=True)
class Cue:
    """`text` is empty if nothing is spoken. A label holds until the next change of speaker."""

    start: int  # milliseconds
    end: int
    text: str
    speaker: str | None = None
    several_speakers: bool = False
    machine_made: bool = False


@dataclass(frozen=True)
class _Block:
    """A cue as the file has it, with its markup."""

    start: int
    end: int
    lines: tuple[str, ...]

    @property
    def shown_lines(self) -> list[str]:
        return [" ".join(_MARKUP.sub("", line).split()) for line in self.lines]


def is_subtitle_file(path: Path) -> bool:
    """By its extension, or else by a line of cue times."""
    if path.suffix.lower() in SUBTITLE_SUFFIXES:
        return True
    return any(_TIMING.fullmatch(line) for line in read_text(path).split("\n"))


def read_cues(path: Path) -> list[Cue]:
    """The cues in order of time."""
    read_blocks = _pysubs2_blocks if path.suffix.lower() in _PYSUBS2_FORMATS else _srt_blocks
    blocks = sorted(dict.fromkeys(read_blocks(path)), key=lambda block: block.start)
    if not blocks:
        raise UserError(f"{shown(path)} is not SRT or WebVTT: each cue needs a line like 00:00:01,000 --> 00:00:02,500")
    rolling = _is_rolling(blocks)
    machine_made = rolling and any(_WORD_TIME.search(line) for block in blocks for line in block.lines)
    if rolling:
        blocks = list(_without_carried_lines(blocks))
    blocks = _ending_at_the_next(_joined_redraws(blocks))
    return list(_spoken_cues(blocks, machine_made))


def _srt_blocks(path: Path) -> Iterator[_Block]:
    """SRT, WebVTT and SBV: a line of times, then the text, up to the number or name of the next cue."""
    text = read_text(path).replace("\ufeff", "")
    is_vtt = text.lstrip().startswith("WEBVTT")
    lines = text.split("\n")
    timings = [(number, match) for number, line in enumerate(lines) if (match := _TIMING.fullmatch(line))]
    _refuse_broken_times(path, lines)
    if not timings:
        return
    opening = [line.strip() for line in lines[: timings[0][0]] if line.strip()]
    numbered = bool(opening) and opening[-1].isdecimal()
    ends = [number for number, _ in timings[1:]] + [len(lines)]
    for (number, match), end in zip(timings, ends, strict=True):
        body = lines[number + 1 : end]
        if end < len(lines):
            body = _without_identifier(body, numbered, is_vtt)
        paragraphs = "\n".join(body).split("\n\n")
        if is_vtt:
            paragraphs[1:] = [each for each in paragraphs[1:] if not _COMMENT_BLOCK.match(each.lstrip("\n"))]
            paragraphs = [_LITERAL_BRACE.sub("{\u2060", each) for each in paragraphs]
        yield _block(_milliseconds(match[1]), _milliseconds(match[2]), "\n".join(paragraphs))


def _refuse_broken_times(path: Path, lines: list[str]) -> None:
    """Otherwise the cue's words would join those of the cue before."""
    for number, (before, line) in enumerate(pairwise(["", *lines]), 1):
        if _TIMING.fullmatch(line):
            continue
        starts_a_cue = "-->" in line and (before.strip().isdecimal() or re.search(r"\d:\d", line))
        if (starts_a_cue and not _COMMENT_BLOCK.match(line)) or re.match(r"\s*\d+:\d\d:\d\d[.,]\d{3}\b", line):
            raise UserError(
                f"{shown(path)}:{number}: this is not SRT or WebVTT: write the times like 00:00:01,000 --> 00:00:02,500"
            )


def _without_identifier(body: list[str], numbered: bool, is_vtt: bool) -> list[str]:
    """Removes the next cue's number, or in WebVTT its name, from the end of a cue's lines."""
    filled = [number for number, line in enumerate(body) if line.strip()]
    if not filled:
        return body
    last = filled[-1]
    after_blank_line = last > 0 and not body[last - 1].strip()
    before_times = last == len(body) - 1
    if body[last].strip().isdecimal():
        is_identifier = (after_blank_line and before_times) or (numbered and (after_blank_line or before_times))
    else:
        is_identifier = is_vtt and before_times and last > 0 and not body[last - 1]
    return body[:last] if is_identifier else body


def _pysubs2_blocks(path: Path) -> Iterator[_Block]:
    import pysubs2

    kind = _PYSUBS2_FORMATS[path.suffix.lower()]
    try:
        events = pysubs2.SSAFile.from_string(read_text(path), format_=kind)
    except (pysubs2.Pysubs2Error, ValueError, SyntaxError, NotImplementedError) as error:
        raise UserError(f"{shown(path)} is not {kind.upper()} ({first_line(error)}): save it as SRT") from None
    for event in events:
        if not event.is_comment and not event.is_drawing:
            voice = f"<v {html.escape(event.name)}>" if event.name.strip() else ""
            yield _block(event.start, event.end, voice + html.escape(event.plaintext, quote=False))


def _block(start: int, end: int, text: str) -> _Block:
    lines = _LINE_BREAK.sub("\n", text).replace("\\h", " ").split("\n")
    return _Block(start, end, tuple(line.strip() for line in lines if _MARKUP.sub("", line).strip()))


def _milliseconds(time: str) -> int:
    clock, _, fraction = re.sub(r"[,:](?=\d{3}$)|,", ".", time).partition(".")
    seconds = 0
    for field in clock.split(":"):
        seconds = 60 * seconds + int(field)
    return 1000 * seconds + round(1000 * float(f"0.{fraction}"))


def _touches(earlier: _Block, later: _Block) -> bool:
    return abs(later.start - earlier.end) <= _TOUCHING_MS


def _carried_lines(earlier: _Block, later: _Block) -> int:
    """How many lines at the top of `later` were at the bottom of `earlier`."""
    if not _touches(earlier, later):
        return 0
    before = earlier.shown_lines
    now = later.shown_lines
    for count in [*range(len(now) - 1, 0, -1), len(now)]:
        if count and before[-count:] == now[:count] and not _WORD_TIME.search(later.lines[count - 1]):
            return count
    return 0


def _is_rolling(blocks: list[_Block]) -> bool:
    """Whether lines scroll up from cue to cue. In other files a repeated line was said twice."""
    carried = [
        (later, _carried_lines(earlier, later)) for earlier, later in pairwise(blocks) if _touches(earlier, later)
    ]
    if any(count and later.end - later.start <= _TOUCHING_MS for later, count in carried):
        return True  # nobody says a line again in so short a time
    scrolls = [0 < count < len(later.lines) for later, count in carried if len(later.lines) > 1]
    return sum(scrolls) > len(scrolls) / 2


def _without_carried_lines(blocks: list[_Block]) -> Iterator[_Block]:
    yield blocks[0]
    for earlier, later in pairwise(blocks):
        if new_lines := later.lines[_carried_lines(earlier, later) :]:
            yield replace(later, lines=new_lines)


def _joined_redraws(blocks: list[_Block]) -> list[_Block]:
    """Joins cues that draw one caption again and again, to add its next word or to highlight it."""
    pairs = [(earlier, later) for earlier, later in pairwise(blocks) if _touches(earlier, later)]
    redraws = {pair for pair in pairs if _is_redraw(*pair)}
    if len(redraws) < 2 or len(redraws) <= len(pairs) / 2:
        return blocks
    joined = blocks[:1]
    for earlier, later in pairwise(blocks):
        joined.append(replace(later, start=joined.pop().start) if (earlier, later) in redraws else later)
    return joined


def _is_redraw(earlier: _Block, later: _Block) -> bool:
    before = " ".join(earlier.shown_lines).split()
    now = " ".join(later.shown_lines).split()
    return bool(before) and earlier.lines != later.lines and now[: len(before)] == before


def _ending_at_the_next(blocks: list[_Block]) -> list[_Block]:
    """Some sites leave each line on the screen until the line after the next starts. Its speech ends sooner."""
    staggered = sum(_touches(first, third) and second.start < first.end for first, second, third in _triples(blocks))
    if staggered <= (len(blocks) - 2) / 2 or not staggered:
        return blocks
    return [replace(block, end=min(block.end, later.start)) for block, later in pairwise(blocks)] + blocks[-1:]


def _triples(blocks: list[_Block]) -> Iterator[tuple[_Block, _Block, _Block]]:
    return zip(blocks, blocks[1:], blocks[2:], strict=False)


def _spoken_cues(blocks: list[_Block], machine_made: bool) -> Iterator[Cue]:
    plain = [_plain_lines(block) for block in blocks]
    labels = LabelReader([line for lines in plain for line in lines])
    speaker = None
    for block, lines in zip(blocks, plain, strict=True):
        spoken = []
        for passage in labels.passages(lines):
            if passage.starts_turn:
                speaker = passage.speaker and _unescaped(passage.speaker)
            text = _unescaped(without_sounds(passage.text))
            if re.search(r"\w", text) and not _CREDITS.match(text):
                spoken.append((speaker, text))
        speakers = {name for name, _ in spoken}
        several = len(spoken) > 1 and (len(speakers) > 1 or None in speakers)
        name = spoken[0][0] if spoken and not several else None
        yield Cue(block.start, block.end, " ".join(text for _, text in spoken), name, several, machine_made)


def _plain_lines(block: _Block) -> list[str]:
    """The lines without markup, with each voice tag as a label. Entities stay, so that `&lt;` starts no tag."""
    text = _VOICE_TAG.sub(lambda tag: f"\n[{tag[1].strip()}]: ", "\n".join(block.lines))
    text = _MARKUP.sub("", text).replace("&nbsp;", " ")
    lines = (" ".join(line.split()).lstrip("\u200e\u200f\u202a\u202b") for line in text.split("\n"))
    return [line for line in lines if line]


def _unescaped(text: str) -> str:
    """Only entities with their semicolon: `html.unescape` alone would also change "a&notb"."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return " ".join(_INVISIBLE.sub("", text).split())
