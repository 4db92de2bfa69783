"""Finding what holds a speaker or an utterance in a corpus folder."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.speakers import speaker_rows, speakers_file
from espnet_avsr.curation.erasure import Erasure, Target
from espnet_avsr.io.ownership import record_file
from espnet_avsr.io.spreadsheet import without_lines
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES

_MEDIA_SUFFIXES = (*VIDEO_SUFFIXES, *SOUND_SUFFIXES)


def find_in_corpus(erasure: Erasure, target: Target, root: Path, layout: str, entries: Sequence[Entry]) -> None:
    theirs = [entry for entry in entries if entry.id in target.utterances]
    others_files = {file for entry in entries if entry.id not in target.utterances for file in entry.files}
    own_files = {Path(file) for entry in theirs for file in entry.files if file not in others_files}
    erasure.remove |= own_files
    erasure.shared |= {file for entry in theirs for file in entry.files if file in others_files}
    erasure.shared |= {str(entry.archive) for entry in theirs if entry.archive}
    rows = [lines for entry in theirs for lines in entry.rows]
    if target.speaker:
        for name in {entry.speaker_name for entry in theirs}:
            folders = _folders_called(name, root, own_files, anywhere=layout == "grid")
            erasure.remove |= {f for f in folders if not any(file.startswith(f"{f}/") for file in others_files)}
        if file := speakers_file(root):
            names = {target.speaker: target.speaker} | {entry.speaker: entry.speaker_name for entry in entries}
            rows += [row.lines for row in speaker_rows(file, names).get(target.speaker, [])]
    line_indices: dict[Path, set[int]] = defaultdict(set)
    for lines in rows:
        line_indices[lines.file].update(lines.indices)
    erasure.rewrite |= {file: without_lines(file, indices) for file, indices in line_indices.items()}
    erasure.remove |= files_beside(own_files) - erasure.rewrite.keys()


def files_beside(clip_files: Collection[Path]) -> set[Path]:
    """The files that are named after these clips: `1.srt`, `1.TextGrid`, `1.txt.bak`, `._1.mp4` and the like."""
    stems_by_folder = defaultdict(set)
    for file in clip_files:
        stems_by_folder[file.parent].add(_composed(file.stem))
    found = set()
    for folder, stems in stems_by_folder.items():
        files = [file for file in folder.glob("*") if not file.is_dir()]
        media = {file for file in files if file.suffix.lower() in _MEDIA_SUFFIXES and not file.name.startswith(".")}
        kept_stems = {_composed(file.stem) for file in media if file not in clip_files}
        found |= {file for file in files if file not in media and _is_named_after(file, stems, kept_stems)}
    return found | {record_file(file) for file in (*clip_files, *found)}


def _is_named_after(file: Path, stems: set[str], kept_stems: set[str]) -> bool:
    """Editors and macOS put marks before the name of a copy. `1.2.srt` belongs to the clip `1.2`, not to `1`."""
    parts = _composed(re.sub(r"^(\._|\.~lock\.|\.#?|#|~\$)", "", file.name)).split(".")
    for length in range(len(parts) - 1, 0, -1):
        stem = ".".join(parts[:length])
        if stem in kept_stems:
            return False
        if stem in stems:
            return not parts[length].isdigit()
    return False


def _folders_called(name: str, root: Path, own_files: Collection[Path], anywhere: bool) -> set[Path]:
    """A speaker's folder goes whole, with any notes and photographs in it. GRID has several for each speaker."""
    folders = set(root.glob("**/")) if anywhere else {folder for file in own_files for folder in file.parents}
    return {folder for folder in folders if root in folder.parents and _composed(folder.name) == name}


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
