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
    text, speakers = read_table(folder / "text"), read_table(folder / "utt2spk")
    sounds, pictures, segments, speeds, seconds = (
        read_table(folder / name) if (folder / name).exists() else {} for name in _TABLES[2:]
    )
    with_media = segments or sounds | pictures
    for name, table in {"text": text, "utt2spk": speakers, "segments" if segments else "wav.scp": with_media}.items():
        if missing := sorted({*text, *with_media} - {key for key, value in table.items() if value or table is text}):
            raise UserError(f"{shown(folder / name)} has no entry for {missing[0]} ({len(missing)} missing in all)")
    utterances = []
    for key in sorted(text):
        recording, start, end = _segment(folder, key, segments[key]) if segments else (key, 0.0, None)
        sound, picture = sounds.get(recording), pictures.get(recording)
        if not (sound or picture):
            raise UserError(f"{shown(folder / 'wav.scp')} has no entry for the recording {recording}")
        source = Source(_located(sound, root), _located(picture, root), Span(start, end, float(speeds.get(key, 1))))
        utterances.append(Utterance(key, speakers[key], text[key], source, _seconds(seconds.get(key))))
    return utterances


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
