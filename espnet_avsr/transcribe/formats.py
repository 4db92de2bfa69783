"""A transcript as text, JSON, SRT, WebVTT or CTM. No word can turn into markup or into a line of its own."""

import html
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from espnet_avsr.transcribe.cues import cues_of
from espnet_avsr.transcribe.transcript import Transcript


def _txt(transcript: Transcript, _file: Path) -> Iterator[str]:
    yield from [segment.text for segment in transcript.segments] or [""]


def _json(transcript: Transcript, file: Path) -> Iterator[str]:
    words = [asdict(word) for word in transcript.words]
    yield json.dumps({"file": readable(str(file)), **asdict(transcript), "words": words}, ensure_ascii=False)


def _srt(transcript: Transcript, _file: Path) -> Iterator[str]:
    for number, cue in enumerate(cues_of(transcript.words, transcript.duration), 1):
        yield from [str(number), f"{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}"]
        # Players show a lone & as it is, and take {\\…} for a style unless something stands between the two.
        escaped = (re.sub(r"[<>]|&(?=#?\w+;)", lambda sign: html.escape(sign[0]), line) for line in cue.lines)
        yield from [*(line.replace("{", "{\u2060") for line in escaped), ""]


def _vtt(transcript: Transcript, _file: Path) -> Iterator[str]:
    yield from ["WEBVTT", ""]
    for cue in cues_of(transcript.words, transcript.duration):
        yield f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}"
        yield from [*(html.escape(line, quote=False) for line in cue.lines), ""]


def _ctm(transcript: Transcript, file: Path) -> Iterator[str]:
    name = re.sub(r"[\s;]", "_", readable(file.stem))
    for word in transcript.words:
        yield f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {word.text} {word.confidence:.3f}"


WRITERS: dict[str, Callable[[Transcript, Path], Iterator[str]]] = {
    "txt": _txt,
    "json": _json,
    "srt": _srt,
    "vtt": _vtt,
    "ctm": _ctm,
}


def readable(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="replace").decode()


def _clock(seconds: float, mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{mark}{milliseconds % 1000:03}"
