"""Short hashes of what a result was made from.

The rule: a result is keyed by the content of its inputs, and never by their names, sizes or dates. `remembered_digest`
gives that key for any file or folder that a user names.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

_HEX_DIGITS = 20
_SAMPLE_BYTES = 1 << 14
# File systems keep times in steps, so a file that has just changed may change again and keep its times.
_SETTLING_SECONDS = 2
_BYTES_WORTH_SAVING = 50e6  # less is read again in a few hundredths of a second


def digest(*parts: object) -> str:
    """A hash of plain data. The order of a mapping's keys does not count."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:_HEX_DIGITS]


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_HEX_DIGITS]


def sampled_digest(path: Path) -> str:
    """A hash of a file's size, start, middle and end. It tells recordings apart without reading them whole."""
    size = path.stat().st_size
    hashed = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in (0, size // 2, max(0, size - _SAMPLE_BYTES)):
            file.seek(start)
            hashed.update(file.read(_SAMPLE_BYTES))
    return hashed.hexdigest()[:_HEX_DIGITS]


def remembered_digest(path: Path) -> str:
    """The digest of a file, or of the files directly in a folder. A file is read again only after it has changed."""
    if path.is_dir():
        files = [file for file in path.iterdir() if file.is_file() and not file.name.startswith(".")]
        return digest({file.name: remembered_digest(file) for file in files})
    return _memory.get(_PROCESS_MEMORY).digest_of(path)


@contextmanager
def digests_kept_in(file: Path) -> Iterator[None]:
    """Within the block, `remembered_digest` keeps its results in `file`, so that later runs need not read gigabytes."""
    memory = _DigestMemory(file)
    token = _memory.set(memory)
    try:
        yield
    finally:
        _memory.reset(token)
        memory.save()


def file_state(path: str | Path) -> tuple[int, int] | None:
    """A file's size and modification time, or None if it is not there. A quick first test of a corpus's many files."""
    try:
        status = os.stat(path)  # noqa: PTH116 (building a Path for each file of a corpus is slow)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def changed_after(path: str | Path, moment_ns: int) -> bool:
    """Whether a file was written, replaced or moved since then. Unlike its modification time, this cannot be reset."""
    try:
        return os.stat(path).st_ctime_ns > moment_ns  # noqa: PTH116
    except OSError:
        return False


class _DigestMemory:
    """Content digests, by a hash of all that the file system knows of a file. So no name is stored."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._new_lines: list[str] = []
        self._bytes_read = 0

    @cached_property
    def _known(self) -> dict[str, str]:
        lines = self._file.read_text("ascii", "replace").splitlines() if self._file and self._file.exists() else []
        # A kill may have cut a line short.
        return {line[:_HEX_DIGITS]: line[-_HEX_DIGITS:] for line in lines if len(line) == 2 * _HEX_DIGITS + 1}

    def digest_of(self, path: Path) -> str:
        status = path.stat()
        state = digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if state in self._known:
            return self._known[state]
        has_settled = abs(time.time() - status.st_ctime) > _SETTLING_SECONDS
        content = content_digest(path)
        if has_settled:
            self._known[state] = content
            self._new_lines.append(f"{state} {content}\n")
            self._bytes_read += status.st_size
        return content

    def save(self) -> None:
        if self._file and self._bytes_read >= _BYTES_WORTH_SAVING:
            with suppress(OSError), self._file.open("a") as stored:  # it only saves time
                stored.write("".join(self._new_lines))


_PROCESS_MEMORY = _DigestMemory()
_memory: ContextVar[_DigestMemory] = ContextVar("digest memory")
