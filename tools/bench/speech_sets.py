"""Real speech with references, and word error rates on it."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from bench_setup import data_folder

from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.score.metrics import Counts, align, percent
from espnet_avsr.text.normalize import normalize


@dataclass(frozen=True)
class Sample:
    file: Path
    text: str


def librispeech_chapters() -> list[list[Sample]]:
    """The utterances of each chapter."""
    chapters = []
    for transcript in sorted(data_folder().glob("librispeech/*/*/*.trans.txt")):
        rows = [line.split(" ", 1) for line in transcript.read_text().splitlines()]
        chapters.append([Sample(transcript.with_name(f"{name}.flac"), text) for name, text in rows])
    return chapters


def joined_chapter(utterances: Sequence[Sample], folder: Path) -> Sample:
    """One long recording."""
    file = folder / f"{utterances[0].file.stem}.flac"
    soundfile.write(file, np.concatenate([read_sound(str(each.file)) for each in utterances]), SAMPLE_RATE)
    return Sample(file, " ".join(each.text for each in utterances))


def kazakh_clips() -> list[Sample]:
    folder = data_folder() / "kk_speech"
    with (folder / "metadata.csv").open(encoding="utf-8", newline="") as table:
        texts = {row["audio_id"]: row["transcript_normalized_written"] for row in csv.DictReader(table)}
    return [Sample(file, texts[file.stem]) for file in sorted((folder / "audio").iterdir())]


def word_error_rate(samples: Sequence[Sample], texts: Sequence[str], lang: str) -> float:
    pairs = zip(samples, texts, strict=True)
    counts = Counts.total(
        align(normalize(said.text, lang).split(), normalize(text, lang).split()).counts for said, text in pairs
    )
    return percent(counts.errors, counts.reference)
