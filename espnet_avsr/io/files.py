"""Reading text, and writing files that appear whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from espnet_avsr.io.errors import UserError

_FULL = 1 << 20  # bytes free


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def read_text(path: Path) -> str:
    """UTF-8 text with or without a BOM; every line end becomes a newline."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise UserError(f"cannot read {shown(path)}: {error.strerror}") from None
    if "\0" in text:  # UTF-16 without a BOM passes for UTF-8 with NULs in it
        raise UserError(f"{shown(path)} is not UTF-8 text: save it as UTF-8")
    return text


class DamagedFile(UserError):
    """A stored file that could not be read, and can be made again."""


def damaged(path: Path) -> DamagedFile:
    """Removes the file, and says so."""
    path.unlink(missing_ok=True)
    return DamagedFile(f"{shown(path)} was damaged: run the same command again to remake it")


@contextmanager
def noticing_a_full_disk(folder: Path) -> Iterator[None]:
    """Each library reports it in its own way, and none of them may pass for a fault of the input."""
    try:
        yield
    except Exception:
        if shutil.disk_usage(folder).free < _FULL:
            raise OSError(errno.ENOSPC, "the disk is full: free some space and run it again", shown(folder)) from None
        raise


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial{os.getpid()}.{path.name}")
    try:
        with noticing_a_full_disk(path.parent):
            yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """An empty folder to fill, which replaces `path` if the block succeeds."""
    partial, old = path.with_name(f".partial.{path.name}"), path.with_name(f".old.{path.name}")
    for leftover in (partial, old):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        with noticing_a_full_disk(path.parent):
            yield partial
        if path.exists():
            path.rename(old)
        partial.rename(path)
    finally:
        for leftover in (partial, old):
            shutil.rmtree(leftover, ignore_errors=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic_file(path) as partial:
        partial.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
