"""`corpus import` with an untimed text or with none: how many words it keeps, how many are wrong, and what it costs.

The thresholds were tuned on TUNING_CHAPTERS and on other recognisers' Kazakh. The rows are for the other chapters.
Set AVSR_BENCH_CACHE to a folder to keep the recognised words between runs.
"""

import csv
import json
import os
import random
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import jiwer
import numpy as np
import soundfile
from bench_setup import Row, data_folder
from rapidfuzz.distance import Levenshtein

from espnet_avsr import Recognizer
from espnet_avsr.curation.importing.clips import PlannedClip, joined
from espnet_avsr.curation.importing.from_recogniser import clips_from_recogniser
from espnet_avsr.curation.importing.from_text import clips_from_text
from espnet_avsr.curation.importing.phrases import find_phrases, speech_frames
from espnet_avsr.curation.importing.untimed_text import read_untimed_text
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.search.interface import Word
from espnet_avsr.text.normalize import normalize
from espnet_avsr.transcribe.transcript import Segment

TUNING_CHAPTERS = ("1284", "260", "4446", "5683")
TEST_CHAPTERS = ("1320", "3570", "5105", "6930")
GOOD_MODEL = "facebook/wav2vec2-base-960h"
SMALL_MODEL = "openai/whisper-tiny"
KAZAKH_MODEL = "openai/whisper-large-v3-turbo"
SEEDS = range(5)
CHANGED_SENTENCES = 0.15  # the share that is removed from the text; as many are added
CHANGED_WORDS = 0.03  # in a rough text, the share of words that are also replaced, dropped or inserted


@dataclass(frozen=True)
class Recognised:
    segments: list[Segment]
    speech: np.ndarray
    cpu_seconds: float

    @property
    def words(self) -> list[Word]:
        return [word for segment in self.segments for word in segment.words]


@dataclass(frozen=True)
class Tally:
    available: int = 0  # words that were both said and written
    kept: int = 0
    wrong: int = 0  # edits between the clips' texts and what is said in them

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.available + other.available, self.kept + other.kept, self.wrong + other.wrong)

    def __str__(self) -> str:
        return f"{self.kept / self.available:.1%} of {self.available} words kept, {self.wrong_share:.2%} of them wrong"

    @property
    def wrong_share(self) -> float:
        return self.wrong / max(self.kept, 1)


def measure(scratch: Path) -> Iterator[Row]:
    folder = Path(os.environ.get("AVSR_BENCH_CACHE", scratch))
    for model in (GOOD_MODEL, SMALL_MODEL):
        for style in ("lines", "no marks", "rough"):
            tally = with_text(folder, TEST_CHAPTERS, model, style)
            met = tally.kept >= 0.9 * tally.available and tally.wrong_share < 0.01
            if model == GOOD_MODEL and style != "rough":
                yield Row(f"Chapters, {model}, {style}", str(tally), "90%, under 1%", met)
            else:
                yield Row(f"Chapters, {model}, {style}", str(tally))
        yield Row(f"Chapters, {model}, no text", str(without_text(folder, TEST_CHAPTERS, model)))
        yield Row(f"Chapters, {model}, no text, no filter", str(without_text(folder, TEST_CHAPTERS, model, 0.0)))
    yield from costs(folder)
    yield from kazakh(folder)


def with_text(folder: Path, chapters: Sequence[str], model: str, style: str) -> Tally:
    total = Tally()
    for chapter in chapters:
        recognised = recognise(chapter_recording(folder, chapter), model, "en")
        for seed in SEEDS:
            lines, available = edited_text(chapter, random.Random(f"{chapter} {seed}"), rough=style == "rough")
            clips = import_text(folder, " ".join(lines) if style == "no marks" else "\n".join(lines), recognised)
            total += replace(checked(clips, true_words(folder, chapter)), available=available)
    return total


def without_text(folder: Path, chapters: Sequence[str], model: str, *min_confidence: float) -> Tally:
    total = Tally()
    for chapter in chapters:
        recognised = recognise(chapter_recording(folder, chapter), model, "en")
        phrases = find_phrases(recognised.segments, recognised.speech)
        clips, _ = clips_from_recogniser(recognised.words, phrases, "en", *min_confidence)
        total += checked(joined(clips), true_words(folder, chapter))
    return total


def import_text(folder: Path, text: str, recognised: Recognised) -> list[PlannedClip]:
    (folder / "text.txt").write_text(text, "utf-8")
    phrases = find_phrases(recognised.segments, recognised.speech)
    return joined(clips_from_text(read_untimed_text(folder / "text.txt", None), recognised.words, phrases, None)[0])


def checked(clips: Sequence[PlannedClip], truth: Sequence[Word]) -> Tally:
    """A word is said in a clip if its middle is."""
    kept = 0
    wrong = 0
    for clip in clips:
        written = normalize(clip.text, "en").split()
        said = [word.text for word in truth if clip.start <= (word.start + word.end) / 2 < clip.end]
        kept += len(written)
        wrong += Levenshtein.distance(written, said)
    return Tally(len(truth), kept, wrong)


def edited_text(chapter: str, rng: random.Random, rough: bool) -> tuple[list[str], int]:
    """The chapter's lines under a heading, with some removed and some added, and how many of its own words are left."""
    own = sentences(chapter)
    others = [line for other in TUNING_CHAPTERS + TEST_CHAPTERS if other != chapter for line in sentences(other)]
    changes = max(1, round(CHANGED_SENTENCES * len(own)))
    removed = rng.sample(range(len(own)), changes)
    lines = [line for number, line in enumerate(own) if number not in removed]
    available = len(" ".join(lines).split())
    if rough:
        vocabulary = " ".join(others).split()
        lines = [" ".join(with_slips(line.split(), vocabulary, rng)) for line in lines]
    for line in rng.sample(others, changes):
        lines.insert(rng.randint(0, len(lines)), line)
    return ["CHAPTER THE FIRST", *lines], available


def with_slips(words: list[str], vocabulary: list[str], rng: random.Random) -> Iterator[str]:
    for word in words:
        if rng.random() < CHANGED_WORDS:
            yield from rng.choice([[], [rng.choice(vocabulary)], [word, rng.choice(vocabulary)]])
        else:
            yield word


@cache
def sentences(chapter: str) -> list[str]:
    (file,) = (data_folder() / "librispeech" / chapter).glob("*/*.trans.txt")
    return [line.split(maxsplit=1)[1] for line in file.read_text().splitlines()]


@cache
def true_words(folder: Path, chapter: str) -> list[Word]:
    """LibriSpeech's words, at the times of the words that wav2vec2 recognised in their place."""
    reference = " ".join(sentences(chapter)).lower()
    recognised = recognise(chapter_recording(folder, chapter), GOOD_MODEL, "en").words
    texts = reference.split()
    words = []
    for chunk in jiwer.process_words(reference, " ".join(word.text for word in recognised)).alignments[0]:
        for offset, text in enumerate(texts[chunk.ref_start_idx : chunk.ref_end_idx]):
            place = chunk.hyp_start_idx + (0 if chunk.type == "delete" else offset)
            words.append(replace(recognised[min(place, len(recognised) - 1)], text=text))
    return words


def chapter_recording(folder: Path, chapter: str) -> Path:
    if not (file := folder / f"{chapter}.wav").exists():
        parts = sorted((data_folder() / "librispeech" / chapter).glob("*/*.flac"))
        soundfile.write(file, np.concatenate([soundfile.read(part, dtype="int16")[0] for part in parts]), SAMPLE_RATE)
    return file


@cache
def recognise(recording: Path, model: str, lang: str) -> Recognised:
    file = recording.with_suffix(f".{Path(model).name}.json")
    if not file.exists():
        recognizer = loaded(model, lang)
        started = time.process_time()
        found = [asdict(segment) for segment in recognizer.transcribe(recording).segments]
        file.write_text(json.dumps({"cpu_seconds": time.process_time() - started, "segments": found}))
    stored = json.loads(file.read_text())
    segments = [
        Segment(each["start"], each["end"], each["text"], ("audio",), tuple(Word(**word) for word in each["words"]))
        for each in stored["segments"]
    ]
    return Recognised(segments, speech_frames(recording), stored["cpu_seconds"])


@cache
def loaded(model: str, lang: str) -> Recognizer:
    return Recognizer.load(model, lang=lang)


def costs(folder: Path) -> Iterator[Row]:
    """The test chapters are repeated to an hour and to ten hours. Every phrase recurs, which is hard on anchors."""
    recordings = [chapter_recording(folder, chapter) for chapter in TEST_CHAPTERS]
    chapters = [recognise(recording, GOOD_MODEL, "en") for recording in recordings]
    texts = ["\n".join(sentences(chapter)) for chapter in TEST_CHAPTERS]
    started = time.process_time()
    for recording, text, recognised in zip(recordings, texts, chapters, strict=True):
        import_text(folder, text, replace(recognised, speech=speech_frames(recording)))
    share = (time.process_time() - started) / sum(recognised.cpu_seconds for recognised in chapters)
    yield Row(f"Finding pauses and aligning, against {GOOD_MODEL}", f"{share:.1%} of its CPU time", "10%", share < 0.1)
    seconds = []
    for repeats in (7, 70):
        long = end_to_end(chapters * repeats)
        started = time.process_time()
        clips = import_text(folder, "\n".join(texts * repeats), long)
        seconds.append(time.process_time() - started)
        kept = sum(len(clip.text.split()) for clip in clips) / len(" ".join(texts * repeats).split())
        yield Row(f"Aligning {len(long.speech) / FRAME_RATE / 3600:.1f} h", f"{seconds[-1]:.1f} s, {kept:.1%} kept")
    yield Row(
        "Ten times the length", f"{seconds[1] / seconds[0]:.1f}× the time", "linear", seconds[1] < 13 * seconds[0]
    )
    tracemalloc.start()
    import_text(folder, "\n".join(texts * repeats), long)
    megabytes = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    yield Row("Its peak memory", f"{megabytes:.0f} MB allocated", "2 GB", megabytes < 2048)


def end_to_end(parts: Sequence[Recognised]) -> Recognised:
    segments = []
    offset = 0.0
    for part in parts:
        for segment in part.segments:
            words = tuple(replace(word, start=word.start + offset, end=word.end + offset) for word in segment.words)
            segments.append(replace(segment, start=words[0].start, end=words[-1].end, words=words))
        offset += len(part.speech) / FRAME_RATE
    return Recognised(segments, np.concatenate([part.speech for part in parts]), 0.0)


def kazakh(folder: Path) -> Iterator[Row]:
    """Nobody has timed these words, so a word counts as wrong only if its clip lies in another sentence's sound."""
    rows, spans = kazakh_recording(folder)
    recognised = recognise(folder / "kazakh.wav", KAZAKH_MODEL, "kk")
    said = [row for row in rows if row["audio_id"] in spans]
    tally = kazakh_tally(folder, said, spans, recognised)
    yield Row("21 Kazakh clips, with their own text", str(tally), "80%", tally.kept >= 0.8 * tally.available)
    edited = [row for row in rows if row not in said[3::7]]
    yield Row("With 10 sentences added and 3 removed", str(kazakh_tally(folder, edited, spans, recognised)))


def kazakh_recording(folder: Path) -> tuple[list[dict[str, str]], dict[str, tuple[float, float]]]:
    """Joins the clips with no silence between them. Returns the rows of their table, and the span of each clip."""
    with (data_folder() / "kk_speech" / "metadata.csv").open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table))
    files = {file.stem: file for file in (data_folder() / "kk_speech" / "audio").iterdir()}
    sounds = {row["audio_id"]: read_sound(str(files[row["audio_id"]])) for row in rows if row["audio_id"] in files}
    soundfile.write(folder / "kazakh.wav", np.concatenate(list(sounds.values())), SAMPLE_RATE)
    ends = np.cumsum([0, *map(len, sounds.values())]) / SAMPLE_RATE
    return rows, {name: (ends[number], ends[number + 1]) for number, name in enumerate(sounds)}


def kazakh_tally(
    folder: Path, rows: Sequence[dict[str, str]], spans: dict[str, tuple[float, float]], recognised: Recognised
) -> Tally:
    lines = {row["audio_id"]: row["transcript_normalized_written"] for row in rows}
    kept = 0
    wrong = 0
    for clip in import_text(folder, "\n".join(lines.values()), recognised):
        heard = [name for name, (start, end) in spans.items() if min(end, clip.end) - max(start, clip.start) > 0.3]
        possible = normalize(" ".join(lines.get(name, "") for name in heard)).split()
        written = normalize(clip.text).split()
        kept += len(written)
        wrong += sum(word not in possible for word in written)
    return Tally(sum(len(normalize(line).split()) for name, line in lines.items() if name in spans), kept, wrong)
