"""Finding a corpus's files. Listing opens none of them, so it is quick enough to tell whether a corpus has changed."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import numbered_lines
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES

_SET_FOLDERS = {"train": "train", "training": "train", "test": "test", "testing": "test", "eval": "test"}
_SET_FOLDERS |= dict.fromkeys(["dev", "val", "valid", "validation"], "dev")
_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
_KNOWN = {*VIDEO_SUFFIXES, *SOUND_SUFFIXES, ".txt"}
_FLEURS = {"kk_kz": "kk", "ru_ru": "ru"}
_NOT_TRANSCRIPTS = {"readme", "license", "licence", "credits"}


@dataclass(frozen=True)
class Entry:
    """The files that share a name. `subset` is the set that the corpus's own folders put them in.

    `text` and `lang` are for a corpus that lists its transcripts in a table.
    """

    speaker: str
    name: str
    subset: str | None
    videos: tuple[str, ...]
    sounds: tuple[str, ...]
    transcripts: tuple[str, ...]
    text: str | None = None
    lang: str | None = None

    @property
    def id(self) -> str:
        return f"{self.speaker}-{self.name}"

    @property
    def files(self) -> tuple[str, ...]:
        return self.videos + self.sounds + self.transcripts


def speaker_folders(root: Path) -> list[Entry]:
    """`[<set>/]<speaker>/…/<name>.{mp4,wav,txt}`. Files in no speaker's folder count as one speaker."""
    groups: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    others = defaultdict[tuple[tuple[str, ...], str], list[str]](list)
    for folders, stem, suffix, path in _files(root):
        (groups if suffix in _KNOWN else others)[folders, stem].append(path)
    presplit = any(folders and _SET_FOLDERS.get(folders[0].lower()) == "train" for folders, _ in groups)
    entries = []
    for (folders, stem), paths in groups.items():
        if all(path.lower().endswith(".txt") for path in paths) and stem.lower() in _NOT_TRANSCRIPTS:
            continue
        subset = _SET_FOLDERS.get(folders[0].lower()) if presplit and folders else None
        speaker, *inner = folders[bool(subset) :] or [subset or "speaker"]
        entry = _entry(speaker, "-".join([*inner, stem]), subset, paths, ".txt")
        # Beside a transcript that has nothing else, a file of any extension is offered to FFmpeg.
        entries.append(entry if entry.videos or entry.sounds else replace(entry, videos=tuple(others[folders, stem])))
    return _with_distinct_ids(entries)


def grid(root: Path) -> list[Entry]:
    """`…/s<n>/…/<name>.mpg`, with `<name>.align` anywhere under a folder of the same speaker.

    The sound is the video's own: GRID's separate WAV files are trimmed, and so out of step with the picture.
    """
    groups = defaultdict(list)
    for folders, stem, suffix, path in _files(root):
        if suffix in (*VIDEO_SUFFIXES, ".align"):
            speakers = [found[0] for name in (root.name, *folders) if (found := re.match(r"s\d+", name.lower()))]
            groups[speakers[-1] if speakers else "speaker", stem].append(path)
    return [_entry(speaker, name, None, paths, ".align") for (speaker, name), paths in groups.items()]


def fleurs(root: Path) -> list[Entry]:
    """One language's folder, or the Kazakh and Russian ones in `root`: `<set>.tsv` and `audio/<set>/<file>`.

    FLEURS names no speakers, so each language, set and gender counts as one.
    """
    entries = []
    for folder, subset in product(_fleurs_folders(root), ("train", "dev", "test")):
        for number, line in numbered_lines(table := folder / f"{subset}.tsv"):
            if len(cells := line.split("\t")) < 4:
                raise UserError(f"{shown(table)}:{number}: expected an id, a file and two transcriptions, with tabs")
            speaker = as_id("_".join([folder.name, subset, *(gender.lower() for gender in cells[6:7])]))
            sound, lang = str(folder / "audio" / subset / Path(cells[1]).name), _FLEURS.get(folder.name)
            entries.append(Entry(speaker, as_id(Path(sound).stem), subset, (), (sound,), (), cells[2], lang))
    return entries


def _fleurs_folders(root: Path) -> list[Path]:
    places = [root, *(top / name for top in (root, root / "data") for name in _FLEURS)]
    return [folder for folder in places if (folder / "train.tsv").is_file() and (folder / "audio").is_dir()]


def ksc2(root: Path) -> list[Entry]:
    """`[ISSAI_KSC2/]{Train,Dev,Test}/<source>/<id>.flac`. It names no speakers, so each source of a set is one."""
    entries = speaker_folders(inner if (inner := root / "ISSAI_KSC2").is_dir() else root)
    return [replace(entry, speaker=f"{entry.speaker}_{entry.subset}") if entry.subset else entry for entry in entries]


LAYOUTS: dict[str, Callable[[Path], list[Entry]]] = {
    "speakers": speaker_folders,
    "grid": grid,
    "fleurs": fleurs,
    "ksc2": ksc2,
}


def list_corpus(root: Path, layout: str | None = None) -> tuple[str, list[Entry]]:
    """The layout and the entries. With no `layout`, a corpus that has .align files for transcripts is GRID."""
    if not root.is_dir():
        raise UserError(f"the corpus {shown(root)} is not a folder")
    layout = layout or ("fleurs" if _fleurs_folders(root) else "ksc2" if (root / "ISSAI_KSC2").is_dir() else None)
    entries = LAYOUTS[layout or "speakers"](root)
    paired = any(entry.transcripts and entry.files[1:] for entry in entries)
    as_grid = [] if layout or paired else grid(root)
    if any(entry.transcripts for entry in as_grid):
        return "grid", as_grid
    return layout or "speakers", entries


def require_media(root: Path, entries: list[Entry]) -> None:
    if not any(entry.videos or entry.sounds for entry in entries):
        raise UserError(f"{shown(root)} holds no video or sound: expected <speaker>/<name>.mp4 and <name>.txt")


def _entry(speaker: str, name: str, subset: str | None, paths: list[str], transcript: str) -> Entry:
    videos, sounds, transcripts = (
        tuple(path for path in sorted(paths) if path.lower().endswith(suffixes))
        for suffixes in (VIDEO_SUFFIXES, SOUND_SUFFIXES, transcript)
    )
    return Entry(as_id(speaker), as_id(name), subset, videos, sounds, transcripts)


def _with_distinct_ids(entries: list[Entry]) -> list[Entry]:
    """A corpus split by utterance may number each set's files from 1: such names get their set's name."""
    sets = defaultdict(set)
    for entry in entries:
        sets[entry.id].add(entry.subset)
    return [
        replace(entry, name=f"{entry.subset}-{entry.name}") if len(sets[entry.id]) > 1 else entry for entry in entries
    ]


def as_id(name: str) -> str:
    return re.sub(r"[^\w.+-]", "_", unicodedata.normalize("NFC", name))


def _files(root: Path) -> Iterator[tuple[tuple[str, ...], str, str, str]]:
    """(folders under `root`, stem, lower-case suffix, path). Links are followed, but not round in circles."""

    def unreadable(error: OSError) -> None:
        raise UserError(f"cannot read the folder {shown(Path(error.filename))}: {error.strerror}")

    for folder, children, names in os.walk(root, onerror=unreadable, followlinks=True):
        here = Path(folder)
        children[:] = sorted(
            child
            for child in children
            if child[0] != "." and child not in _CLUTTER and not here.resolve().is_relative_to((here / child).resolve())
        )
        # macOS stores й as two characters, so one name can be spelled in two ways.
        folders = tuple(unicodedata.normalize("NFC", part) for part in here.relative_to(root).parts)
        for name in sorted(names):
            stem, _, suffix = name.rpartition(".")
            if name[0] != ".":
                yield folders, unicodedata.normalize("NFC", stem), f".{suffix.lower()}", f"{folder}/{name}"
