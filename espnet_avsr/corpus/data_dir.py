"""Kaldi data dirs, with `video.scp` beside `wav.scp`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.media.source import Source, Span

_TABLES = ("text", "utt2spk", "wav.scp", "video.scp", "segments", "utt2speed", "utt2dur")


def data_dir_digest(folder: Path) -> str:
    return digest([content_digest(folder / name) if (folder / name).is_file() else None for name in _TABLES])


def read_data_dir(folder: Path, root: Path) -> list[Utterance]:
    """The utterances, sorted. Relative paths start from `root`. A recording may be in one of the two .scp only."""
    text = read_table(folder / "text")
    speakers = read_table(folder / "utt2spk")
    sounds = _optional_table(folder / "wav.scp")
    pictures = _optional_table(folder / "video.scp")
    segments = _optional_table(folder / "segments")
    speeds = _optional_table(folder / "utt2speed")
    durations = _optional_table(folder / "utt2dur")
    media = segments or sounds | pictures
    ids = {*text, *media}
    _require_ids(folder / "text", ids, set(text))
    _require_ids(folder / "utt2spk", ids, {key for key in speakers if speakers[key]})
    _require_ids(folder / ("segments" if segments else "wav.scp"), ids, {key for key in media if media[key]})
    utterances = []
    for key in sorted(text):
        recording, start, end = _segment(folder, key, segments[key]) if segments else (key, 0.0, None)
        if not (sounds.get(recording) or pictures.get(recording)):
            raise UserError(f"{shown(folder / 'wav.scp')} has no entry for the recording {recording}")
        span = Span(start, end, float(speeds.get(key, 1)))
        source = Source(_located(sounds.get(recording), root), _located(pictures.get(recording), root), span)
        utterances.append(Utterance(key, speakers[key], text[key], source, _seconds(durations.get(key))))
    return utterances


def media_table(folder: Path) -> list[tuple[str, str]]:
    """The rows of wav.scp and video.scp, as they are written."""
    return [row for name in ("wav.scp", "video.scp") for row in _optional_table(folder / name).items()]


def write_data_dir(folder: Path, utterances: Sequence[Utterance]) -> None:
    by_speaker = defaultdict(list)
    for utterance in utterances:
        by_speaker[utterance.speaker].append(utterance.id)
    tables: dict[str, dict[str, object]] = {
        "text": {u.id: u.text for u in utterances},
        "utt2spk": {u.id: u.speaker for u in utterances},
        "spk2utt": {speaker: " ".join(sorted(keys)) for speaker, keys in by_speaker.items()},
        "wav.scp": {u.id: u.source.sound for u in utterances if u.source.sound},
        "video.scp": {u.id: u.source.picture for u in utterances if u.source.picture},
    }
    spans = {u.id: u.source.span for u in utterances}
    if any(span.start or span.end for span in spans.values()):
        tables["segments"] = {key: f"{key} {span.start} {span.end or -1}" for key, span in spans.items()}
    if any(span.speed != 1 for span in spans.values()):
        tables["utt2speed"] = {key: span.speed for key, span in spans.items()}
    if all(u.seconds is not None for u in utterances):
        tables["utt2dur"] = {u.id: f"{u.seconds:.3f}" for u in utterances}
    for name, table in tables.items():
        write_table(folder / name, table)


def _optional_table(file: Path) -> dict[str, str]:
    return read_table(file) if file.exists() else {}


def _require_ids(file: Path, needed: set[str], present: set[str]) -> None:
    if missing := needed - present:
        raise UserError(f"{shown(file)} has no entry for {min(missing)} ({len(missing)} missing in all)")


def _segment(folder: Path, key: str, value: str) -> tuple[str, float, float | None]:
    try:
        recording, start, end = value.split()
        if 0 <= float(start) < (math.inf if float(end) == -1 else float(end)) and math.isfinite(float(end)):
            return recording, float(start), None if float(end) == -1 else float(end)
    except ValueError:
        pass
    raise UserError(f"{shown(folder / 'segments')}: {key} has '{value}'; expected a recording, a start and a later end")


def _seconds(value: str | None) -> float | None:
    """Stage 3 measures every utterance, so a duration that cannot be read is only unknown."""
    return float(value) if value and value.replace(".", "", 1).isdecimal() else None


def _located(value: str | None, root: Path) -> str | None:
    if not value or value.startswith("/") or value.endswith("|"):
        return value or None
    return str(root / Path(value).expanduser())
