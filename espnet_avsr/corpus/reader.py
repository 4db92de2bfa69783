"""From a corpus's files to utterances."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from espnet_avsr.corpus.layouts import Entry
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.media.container import check_utterance_length, probe
from espnet_avsr.media.source import Source
from espnet_avsr.runtime.parallel import parallel_map
from espnet_avsr.text.normalize import normalize

type Cleaner = Callable[[str, str], str]  # from typed text and its language to a transcript

_UNLISTABLE = re.compile(r"[\x00-\x1f\udc80-\udcff]")  # a Kaldi table cannot hold such a path
_GRID_PAUSES = {"sil", "sp"}


def read_corpus(
    entries: list[Entry], lang: str, layout: str, jobs: int, clean: Cleaner | None = normalize
) -> tuple[list[Utterance], LeftOut]:
    """With no `clean`, transcripts are neither needed nor read."""
    first: dict[str, Entry] = {}
    for entry in entries:
        if (other := first.setdefault(entry.id, entry)) is not entry:
            names = " and ".join(shown(Path(each.files[0])) for each in (other, entry))
            raise UserError(f"{names} would both get the id {entry.id}: rename one")
    utterances, left_out = [], {}
    read = partial(_read, lang=lang, layout=layout, clean=clean)
    for entry, result in zip(entries, parallel_map(read, entries, jobs, "reading the corpus", chunk=100), strict=True):
        if isinstance(result, UserError):
            left_out[entry.id] = result
        else:
            utterances.append(result)
    return utterances, left_out


def _read(entry: Entry, lang: str, layout: str, clean: Cleaner | None) -> Utterance:
    file = Path(entry.files[0])
    if any(_UNLISTABLE.search(path) for path in entry.files):
        raise UserError(f"{shown(file)!r} has a name that is not plain UTF-8 text: rename it")
    if not entry.videos and not entry.sounds:
        raise UserError(
            f"{shown(file)} has no video or sound file of the same name: add it, or remove this", "unpaired"
        )
    for rivals in (entry.videos, entry.transcripts):
        if len(rivals) > 1:
            raise UserError(f"{' and '.join(shown(Path(x)) for x in rivals)} share a name: keep one", "duplicate")
    text = _transcript(entry, lang, layout, clean) if clean else ""
    found = probe(file)
    check_utterance_length(file, found.seconds)
    sounds = sorted(entry.sounds, key=lambda path: not path.lower().endswith(".wav"))
    sound = sounds[0] if sounds else str(file) if found.has_sound else None
    source = Source(sound, str(file) if entry.videos and found.has_picture else None)
    return Utterance(entry.id, entry.speaker, text, source, found.seconds)


def _transcript(entry: Entry, lang: str, layout: str, clean: Cleaner) -> str:
    if entry.text is not None:
        if not (text := clean(entry.text, entry.lang or lang)):
            raise UserError(f"the transcript of {shown(Path(entry.files[0]))} has no words", "empty")
        return text
    if not entry.transcripts:
        file = Path(entry.files[0])
        expected = f"{file.stem}.align" if layout == "grid" else shown(file.with_suffix(".txt"))
        raise UserError(f"{shown(file)} has no transcript: expected {expected}", "unpaired")
    typed = read_text(transcript := Path(entry.transcripts[0]))
    if layout == "grid":
        words = [line.split()[-1] for line in typed.splitlines() if line.strip()]
        typed = " ".join(word for word in words if word not in _GRID_PAUSES)
    if not (text := clean(typed, lang)):
        raise UserError(f"{shown(transcript)} has no words: type what is said, or remove the clip", "empty")
    return text
