"""Cutting a long recording into utterances by its subtitles."""

import html
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from espnet_avsr.corpus.entry import as_id
from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.media.container import probe
from espnet_avsr.media.excerpt import write_excerpt
from espnet_avsr.media.source import Source, Span
from espnet_avsr.runtime.parallel import parallel_map
from espnet_avsr.text.normalize import normalize

_PAST_THE_END = 0.5  # seconds that a last cue may overhang


@dataclass(frozen=True)
class Cue:
    start: int  # milliseconds
    end: int
    text: str

    def __str__(self) -> str:
        return f"the cue at {self.start // 60_000}:{self.start % 60_000 / 1000:06.3f}"


def read_cues(path: Path) -> list[Cue]:
    """The cues of an SRT or WebVTT file, without their markup."""
    import pysubs2

    # Block by block: on a whole WebVTT file, pysubs2 takes notes and cue names for the end of the cue before.
    blocks = re.split(r"\n\s*\n(?=(?:.*\n)?.*-->|NOTE\b|STYLE\b|REGION\b)", read_text(path))
    timed = [re.sub(r"<\d[\d:.]*>", "", block) for block in blocks if "-->" in block]
    try:
        events = [
            e
            for block in timed
            for e in pysubs2.SSAFile.from_string(block, format_="vtt" if "." in _time(block) else "srt")
        ]
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise UserError(f"{shown(path)} is not SRT or WebVTT: {first_line(error)}") from None
    if not events or len(events) < sum(block.count("-->") > 0 for block in timed):
        raise UserError(f"{shown(path)} is not SRT or WebVTT: each cue needs a line like 00:00:01,000 --> 00:00:02,500")
    return sorted(
        (Cue(e.start, e.end, " ".join(html.unescape(e.plaintext).split())) for e in events), key=lambda c: c.start
    )


def import_recording(video: Path, cues: list[Cue], folder: Path, jobs: int) -> tuple[int, list[str]]:
    """Write `<stem>_<start in ms>` into a speaker's folder for each cue. Returns how many, and why others were not."""
    found, stem = probe(video), as_id(video.stem)
    if taken := sorted(file for file in folder.glob("*.txt") if re.fullmatch(rf"{re.escape(stem)}_\d{{8}}", file.stem)):
        raise UserError(f"{shown(taken[0])} is there already: delete that recording's clips, or rename {video.name}")
    usable, skipped = [], []
    for number, cue in enumerate(cues):
        if reason := _unusable(cue, cues[max(number - 1, 0) : number] + cues[number + 1 : number + 2], found.seconds):
            skipped.append(f"{cue} {reason}")
        else:
            usable.append(cue)
    results = parallel_map(partial(_cut, video.absolute(), folder, stem), usable, jobs, "cutting")
    failed = [f"{cue}: {error}" for cue, error in zip(usable, results, strict=True) if error]
    return len(usable) - len(failed), skipped + failed


def _time(block: str) -> str:
    return block.partition("-->")[0].rpartition("\n")[2]


def _unusable(cue: Cue, neighbours: list[Cue], seconds: float) -> str | None:
    if not normalize(cue.text):
        return "has no words"
    if cue.end <= cue.start:
        return "ends before it starts"
    if cue.end / 1000 > seconds + _PAST_THE_END:
        return "runs past the end of the recording"
    shared = [min(cue.end, other.end) - max(cue.start, other.start) for other in neighbours if normalize(other.text)]
    if max(shared, default=0) > min(500, (cue.end - cue.start) / 2):
        return "overlaps another, so its words are not all that is heard"
    return None


def _cut(video: Path, folder: Path, stem: str, cue: Cue) -> None:
    name = f"{stem}_{cue.start:08}"
    write_excerpt(Source(str(video), str(video), Span(cue.start / 1000, cue.end / 1000)), folder, name)
    write_lines(folder / f"{name}.txt", [cue.text])
