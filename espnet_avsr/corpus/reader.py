"""From a corpus's entries to utterances: reading each transcript, and probing each media file."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.lost_letters import Typed, lost_letters
from espnet_avsr.corpus.machine_made import mark_applies
from espnet_avsr.corpus.published.grid import aligned_words
from espnet_avsr.corpus.published.lrs import lrs_words
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.media.container import check_utterance_length, probe
from espnet_avsr.media.source import Source
from espnet_avsr.runtime.parallel import parallel_map
from espnet_avsr.text.normalize import normalize

type Cleaner = Callable[[str, str], str]  # from typed text and its language to a transcript

_NOT_ALLOWED_IN_A_TABLE = re.compile(r"[\x00-\x1f\udc80-\udcff]")  # control characters, and bytes that are not UTF-8


def read_corpus(
    entries: list[Entry], lang: str, layout: str, jobs: int, clean: Cleaner | None = normalize
) -> tuple[list[Utterance], LeftOut]:
    """The usable utterances, and why each other one is left out. With no `clean`, transcripts are not needed."""
    _require_distinct_ids(entries)
    read = partial(_read, lang=lang, layout=layout, clean=clean)
    utterances = []
    left_out = {}
    kazakh_texts = {}
    for entry, result in zip(entries, parallel_map(read, entries, jobs, "reading the corpus", chunk=100), strict=True):
        if isinstance(result, UserError):
            left_out[entry.id] = result
            continue
        utterance, typed = result
        utterances.append(utterance)
        if (entry.lang or lang) == "kk":
            kazakh_texts[entry.id] = Typed(typed, entry.speaker, transcript_location(entry))
    left_out |= lost_letters(kazakh_texts)
    return [utterance for utterance in utterances if utterance.id not in left_out], left_out


def _require_distinct_ids(entries: Sequence[Entry]) -> None:
    first_with_id: dict[str, Entry] = {}
    for entry in entries:
        if (other := first_with_id.setdefault(entry.id, entry)) is not entry:
            raise UserError(f"{other.location} and {entry.location} would both get the id {entry.id}: rename one")


def _read(entry: Entry, lang: str, layout: str, clean: Cleaner | None) -> tuple[Utterance, str]:
    """The utterance, and its transcript as it was typed."""
    if entry.problem and (clean or not entry.media):
        raise entry.problem
    _check_files(entry)
    lang = entry.lang or lang
    typed = typed_text(entry, layout) if clean else ""
    text = clean(typed, lang) if clean else ""
    if clean and not text:
        raise UserError(f"{transcript_location(entry)} has no words: type what is said, or remove the clip", "empty")
    file = entry.media[0]
    found = probe(Path(file))
    seconds = min(found.seconds, entry.span.end or found.seconds) - entry.span.start
    check_utterance_length(Path(file), seconds)
    if entry.sounds:
        sound: str | None = min(entry.sounds, key=lambda path: not path.lower().endswith(".wav"))
    else:
        sound = file if found.has_sound else None
    source = Source(sound, file if entry.videos and found.has_picture else None, entry.span)
    machine_made = any(mark_applies(Path(mark), typed) for mark in entry.machine_marks)
    return Utterance(entry.id, entry.speaker, text, source, seconds, machine_made), typed


def _check_files(entry: Entry) -> None:
    if any(_NOT_ALLOWED_IN_A_TABLE.search(path) for path in entry.files):
        raise UserError(f"{entry.location!r} has a name that is not plain UTF-8 text: rename it")
    if not entry.media:
        message = f"{entry.location} has no video or sound file of the same name: add it, or remove this"
        raise UserError(message, "unpaired")
    for paths in (entry.videos, entry.transcripts):
        if len(paths) > 1:
            raise UserError(f"{' and '.join(shown(Path(path)) for path in paths)} share a name: keep one", "duplicate")


def typed_text(entry: Entry, layout: str) -> str:
    if entry.text is not None:
        return entry.text
    if not entry.transcripts:
        file = Path(entry.media[0])
        expected = f"{file.stem}.align" if layout == "grid" else shown(file.with_suffix(".txt"))
        raise UserError(f"{entry.location} has no transcript: expected {expected}", "unpaired")
    typed = read_text(Path(entry.transcripts[0]))
    if layout == "grid":
        return aligned_words(typed)
    words = lrs_words(typed)  # people keep their own corpora in this format too
    return typed if words is None else words


def transcript_location(entry: Entry) -> str:
    if entry.transcripts:
        return shown(Path(entry.transcripts[0]))
    return f"the transcript of {entry.location} in {entry.rows[-1]}" if entry.rows else entry.location
