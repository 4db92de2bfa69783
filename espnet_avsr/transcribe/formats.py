"""A transcript as text, JSON, SRT, WebVTT or CTM. No word can turn into markup or into a line of its own."""

import html
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict

from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.transcribe.cues import cues_of
from espnet_avsr.transcribe.transcript import Transcript

_WORD_JOINER = "\u2060"  # invisible
_UNNAMED_RECORDING = "recording"


def render(transcript: Transcript, format_name: str) -> str:
    if format_name not in _WRITERS:
        raise UserError(f"there is no text format '{format_name}'{suggestion(format_name, _WRITERS)}")
    return "".join(f"{line}\n" for line in _WRITERS[format_name](transcript))


def readable(name: str) -> str:
    """A file's name as valid text. On disk it need not be UTF-8."""
    return name.encode(errors="replace").decode()


def _txt(transcript: Transcript) -> Iterator[str]:
    yield from [segment.text for segment in transcript.segments] or [""]


def _json(transcript: Transcript) -> Iterator[str]:
    fields = asdict(transcript)
    file = fields.pop("file")
    words = [asdict(word) for word in transcript.words]
    yield json.dumps({"file": readable(str(file)) if file else None, **fields, "words": words}, ensure_ascii=False)


def _srt(transcript: Transcript) -> Iterator[str]:
    speaker = None
    for number, cue in enumerate(cues_of(transcript), 1):
        lines = cue.lines
        if cue.speaker and cue.speaker != speaker:
            lines[0] = f"[{_one_line(cue.speaker)}]: {lines[0]}"
        speaker = cue.speaker
        yield str(number)
        yield f"{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}"
        yield from map(_escape_srt, lines)
        yield ""


def _escape_srt(line: str) -> str:
    """Players show a lone & as it is. They take {\\…} for a style, unless something stands between the two signs."""
    escaped = re.sub(r"[<>]|&(?=#?\w+;)", lambda sign: html.escape(sign[0]), line)
    return escaped.replace("{", "{" + _WORD_JOINER)


def _vtt(transcript: Transcript) -> Iterator[str]:
    yield from ["WEBVTT", ""]
    for cue in cues_of(transcript):
        lines = [html.escape(line, quote=False) for line in cue.lines]
        if cue.speaker:
            lines[0] = f"<v {html.escape(_one_line(cue.speaker), quote=False)}>{lines[0]}"
        yield f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}"
        yield from [*lines, ""]


def _ctm(transcript: Transcript) -> Iterator[str]:
    name = re.sub(r"[\s;]", "_", readable(transcript.file.stem)) if transcript.file else _UNNAMED_RECORDING
    for word in sorted(transcript.words, key=lambda word: word.start):  # sclite needs them in order of time
        yield f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {word.text} {word.confidence:.3f}"


_WRITERS: dict[str, Callable[[Transcript], Iterator[str]]] = {
    "txt": _txt,
    "json": _json,
    "srt": _srt,
    "vtt": _vtt,
    "ctm": _ctm,
}


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _clock(seconds: float, decimal_mark: str) -> str:
    whole_seconds, milliseconds = divmod(round(seconds * 1000), 1000)
    minutes, whole_seconds = divmod(whole_seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{whole_seconds:02}{decimal_mark}{milliseconds:03}"
