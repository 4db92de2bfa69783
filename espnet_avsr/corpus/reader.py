"""From a corpus's files to utterances."""

from functools import partial
from pathlib import Path

from espnet_avsr.corpus.layouts import Entry
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.io.parallel import parallel_map
from espnet_avsr.media.container import probe
from espnet_avsr.media.source import Source
from espnet_avsr.text.normalize import normalize

_GRID_PAUSES = {"sil", "sp"}


def read_corpus(entries: list[Entry], lang: str, layout: str, jobs: int) -> tuple[list[Utterance], LeftOut]:
    first: dict[str, Entry] = {}
    for entry in entries:
        if (other := first.setdefault(entry.id, entry)) is not entry:
            names = " and ".join(shown(Path(each.files[0])) for each in (other, entry))
            raise UserError(f"{names} would both get the id {entry.id}: rename one")
    utterances, left_out = [], {}
    results = parallel_map(partial(_read, lang=lang, layout=layout), entries, jobs, "reading the corpus", chunk=100)
    for entry, result in zip(entries, results, strict=True):
        if isinstance(result, UserError):
            left_out[entry.id] = str(result)
        else:
            utterances.append(result)
    return utterances, left_out


def _read(entry: Entry, lang: str, layout: str) -> Utterance:
    file = Path(entry.files[0])
    if not all(path.isprintable() for path in entry.files):
        raise UserError(f"{shown(file)!r} has a name that is not plain UTF-8 text: rename it")
    if not entry.videos and not entry.sounds:
        raise UserError(f"{shown(file)} has no video or sound file of the same name")
    if not entry.transcripts:
        expected = f"{file.stem}.align" if layout == "grid" else shown(file.with_suffix(".txt"))
        raise UserError(f"{shown(file)} has no transcript: expected {expected}")
    for rivals in (entry.videos, entry.transcripts):
        if len(rivals) > 1:
            raise UserError(f"{shown(Path(rivals[0]))} and {shown(Path(rivals[1]))} share a name: keep one of them")
    typed = read_text(transcript := Path(entry.transcripts[0]))
    if layout == "grid":
        words = [line.split()[-1] for line in typed.splitlines() if line.strip()]
        typed = " ".join(word for word in words if word not in _GRID_PAUSES)
    if not (text := normalize(typed, lang)):
        raise UserError(f"{shown(transcript)} has no words")
    found = probe(file)
    sounds = sorted(entry.sounds, key=lambda path: not path.lower().endswith(".wav"))
    sound = sounds[0] if sounds else str(file) if found.has_sound else None
    source = Source(sound, str(file) if entry.videos and found.has_picture else None)
    return Utterance(entry.id, entry.speaker, text, source, found.seconds)
