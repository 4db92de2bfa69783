"""Which recordings a `transcribe` command takes, and where their outputs go."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.ownership import is_ours
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES

_RECORDING_SUFFIXES = {*SOUND_SUFFIXES, *VIDEO_SUFFIXES}


@dataclass(frozen=True)
class Job:
    recording: Path
    name: Path  # of its outputs, relative to the output folder and without the format's suffix
    is_from_folder: bool

    def output(self, folder: Path, format_name: str) -> Path:
        return folder / self.name.parent / f"{self.name.name}.{format_name}"


@dataclass(frozen=True)
class Batch:
    jobs: list[Job]
    other_files: list[Path]  # in the folders, with a suffix that no recording has
    errors: list[UserError]  # folders that cannot be read or hold no recording


def find_recordings(inputs: Sequence[Path]) -> Batch:
    """A folder's tree is kept. With several folders, each tree goes under its folder's name."""
    batch = Batch([], [], [])
    folders = [path for path in dict.fromkeys(inputs) if path.is_dir()]
    for path in dict.fromkeys(inputs):
        if path not in folders:
            batch.jobs.append(Job(path, Path(path.stem), is_from_folder=False))
            continue
        files = list(_files_under(path, batch.errors))
        batch.other_files.extend(file for file in files if file.suffix.lower() not in _RECORDING_SUFFIXES)
        recordings = [file for file in files if file.suffix.lower() in _RECORDING_SUFFIXES and not _is_preview(file)]
        if not recordings:
            batch.errors.append(UserError(f"{shown(path)} holds no sound or video file, such as .wav, .mp3 or .mp4"))
        top = Path(path.resolve().name) if len(folders) > 1 else Path()
        stem_counts = Counter(file.with_suffix("") for file in recordings)
        for file in recordings:
            # talk.wav and talk.mp4 in one folder keep their suffixes: talk.wav.srt and talk.mp4.srt.
            name = file if stem_counts[file.with_suffix("")] > 1 else file.with_suffix("")
            batch.jobs.append(Job(file, top / name.relative_to(path), is_from_folder=True))
    return batch


def _files_under(root: Path, errors: list[UserError]) -> Iterator[Path]:
    """In order of name, without hidden ones. Links are followed, and a folder is visited once."""

    def note_unreadable(error: OSError) -> None:
        errors.append(UserError(f"cannot read {error.filename}: {error.strerror}"))

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=note_unreadable, followlinks=True):
        if (real_folder := Path(folder).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(real_folder)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _is_preview(file: Path) -> bool:
    """Whether it is the copy that an earlier run wrote for its page."""
    return ".preview" in file.suffixes and is_ours(file)
