"""Reading text, and writing files that appear whole or not at all."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path

from espnet_avsr.io.digest import content_digest
from espnet_avsr.io.errors import UserError

_FULL_DISK_FREE_BYTES = 1 << 20


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    here = str(Path.cwd())  # compared as text, which is much quicker, since this runs for each file of a corpus
    return "." if str(path) == here else str(path).removeprefix(here.rstrip(os.sep) + os.sep)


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
    """A file that we stored could not be parsed. Its reader, marked with `removing_damaged`, decides what follows."""

    path: Path


def damaged(path: Path) -> DamagedFile:
    error = DamagedFile(f"{shown(path)} was damaged: run the same command again to remake it")
    error.path = path
    return error


def removing_damaged[**P, R](read: Callable[P, R]) -> Callable[P, R]:
    """Decorates a reader that raises `damaged(path)`: the file is deleted, so that it is made again.

    Libraries report a failing disk, a lost network mount and too many open files as they report damage. So the file is
    deleted only if all its bytes can be read, and parsing them then fails a second time.
    """

    @wraps(read)
    def careful_read(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return read(*args, **kwargs)
        except DamagedFile as error:
            _require_readable(error.path)
        try:
            return read(*args, **kwargs)
        except DamagedFile as error:
            _require_readable(error.path)
            error.path.unlink(missing_ok=True)
            raise

    return careful_read


def _require_readable(path: Path) -> None:
    try:
        with suppress(FileNotFoundError):  # a missing file is made again, like a damaged one
            content_digest(path)
    except OSError as error:
        raise UserError(f"cannot read {shown(path)}: {error.strerror}; mend that, and run it again") from None


@contextmanager
def noticing_a_full_disk(folder: Path) -> Iterator[None]:
    """Turns any error into "the disk is full" if it is. Libraries report that in many ways, some like bad input."""
    try:
        yield
    except Exception:
        if shutil.disk_usage(folder).free < _FULL_DISK_FREE_BYTES:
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
    partial = path.with_name(f".partial.{path.name}")
    old = path.with_name(f".old.{path.name}")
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
