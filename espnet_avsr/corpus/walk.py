"""Listing the files under a corpus folder."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


class CorpusFile(NamedTuple):
    folders: tuple[str, ...]  # from the corpus folder down
    stem: str
    suffix: str  # in lower case, with its dot
    path: str


def corpus_files(root: Path) -> Iterator[CorpusFile]:
    """Every file that is not hidden. Links are followed, except those that lead back to a folder above."""

    def refuse(error: OSError) -> None:
        raise UserError(f"cannot read the folder {shown(Path(error.filename))}: {error.strerror}")

    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        children[:] = sorted(child for child in children if _should_enter(here / child))
        # macOS stores й as two characters, so one name can be spelled in two ways.
        folders = tuple(unicodedata.normalize("NFC", part) for part in here.relative_to(root).parts)
        for name in sorted(names):
            stem, _, suffix = name.rpartition(".")
            if not name.startswith("."):
                yield CorpusFile(folders, unicodedata.normalize("NFC", stem), f".{suffix.lower()}", f"{folder}/{name}")


def with_suffix(paths: Iterable[str], suffixes: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(path for path in sorted(paths) if path.lower().endswith(suffixes))


def folder_and_subfolders(root: Path) -> list[Path]:
    """Where to look for a published corpus: unpacking its archive often adds a folder."""
    with os.scandir(root) as children:
        return [root, *sorted(Path(child) for child in children if child.is_dir() and os.access(child, os.X_OK))]


def _should_enter(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _SYSTEM_FOLDERS:
        return False
    return not folder.parent.resolve().is_relative_to(folder.resolve())
