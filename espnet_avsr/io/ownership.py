"""The rule for a user's own folders: replace or delete only what we wrote and nobody has changed since.

The exception is what the user named, such as with `--overwrite`.

Each file or folder that we write has a record in the hidden folder `.espnet-avsr` beside it. The record holds a hash
of the content, and a hash of what it was made from. It holds no name and no time, so it stays true in a copy of the
folder, and tells nothing about an erased file. There is one record for each file, so parallel jobs need no lock.
With no record, a file counts as the user's.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, atomic_folder, shown, write_lines

RECORDS = ".espnet-avsr"
BACKUPS = ".backup"


class NotOurs(UserError):
    """A file or folder that a person made or changed is in the way. It has been left as it was."""

    def __init__(self, path: Path, fix: str = "move it away to have it written again") -> None:
        super().__init__(f"{shown(path)} was made or changed by someone else, so it is kept: {fix}")
        self.path = path
        self.fix = fix

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        """Lets a worker process return the error."""
        return NotOurs, (self.path, self.fix)


def is_ours(path: Path) -> bool:
    """Whether we wrote `path`, and nobody has changed it since."""
    return bool(_valid_record(path))


def may_replace(path: Path) -> bool:
    """Whether `path` is free, or ours. Ask before long work, to skip it."""
    return not path.exists(follow_symlinks=False) or is_ours(path)


def is_current(path: Path, made_from: object) -> bool:
    """Whether `path` is ours and was written with an equal `made_from`, so that the work need not be done again."""
    return digest(made_from) in _valid_record(path).values()


@contextmanager
def owned_file(path: Path, made_from: object = None, overwrite: bool = False) -> Iterator[Path]:
    """Gives a temporary name to write to, which becomes `path` if the block succeeds.

    `made_from` is plain data for `is_current`, such as hashes of the input and the model, and the options.
    Raises `NotOurs` if `path` is someone else's, unless `overwrite` is set. The check comes after the block, so that
    it also protects an edit that was saved during the work.
    """
    with atomic_file(path) as partial:
        yield partial
        _claim(path, partial, made_from, overwrite)


@contextmanager
def owned_folder(path: Path, made_from: object = None, overwrite: bool = False) -> Iterator[Path]:
    """`owned_file` for a whole folder. Adding, removing or editing any file in it makes it the user's."""
    with atomic_folder(path) as partial:
        yield partial
        _claim(path, partial, made_from, overwrite)


def remove_if_ours(path: Path) -> bool:
    """Deletes `path` if it is ours, and returns whether it did."""
    if not is_ours(path):
        return False
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    record_file(path).unlink()
    with suppress(OSError):  # other records remain
        record_file(path).parent.rmdir()
    return True


def move_to_backup(path: Path) -> Path:
    """Moves a user's file or folder out of the way, into `.backup` beside it, and returns its new place."""
    backups = path.parent / BACKUPS
    backups.mkdir(exist_ok=True)
    number = 1
    while (backup := backups / f"{path.name}.{number}").exists(follow_symlinks=False):
        number += 1
    return path.rename(backup)


def record_file(path: Path) -> Path:
    return path.parent / RECORDS / digest(path.name)


def _claim(path: Path, new: Path, made_from: object, overwrite: bool) -> None:
    """Records that `new` is about to become `path`.

    The record of the old content is kept too: if the process is killed before the rename, that is still ours.
    """
    record = _valid_record(path)
    if path.exists(follow_symlinks=False) and not (record or overwrite):
        raise NotOurs(path)
    record[_content(new)] = digest(made_from)
    write_lines(record_file(path), (f"{content} {source}" for content, source in record.items()))


def _valid_record(path: Path) -> dict[str, str]:
    """{hash of the content: hash of what it was made from} if `path` is ours, and otherwise an empty dict."""
    if path.is_symlink():
        return {}
    try:
        lines = record_file(path).read_text("ascii", errors="replace").splitlines()
        content = _content(path)
    except OSError:
        return {}
    for line in lines:
        recorded_content, _, source = line.partition(" ")
        if recorded_content == content:
            return {content: source}
    return {}


def _content(path: Path) -> str:
    if path.is_dir():
        return digest({child.name: "link" if child.is_symlink() else _content(child) for child in path.iterdir()})
    return content_digest(path)
