"""Short names for what something was made from."""

import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path

_LENGTH = 20


def digest(*parts: object) -> str:
    """A hash of plain data. The order of a mapping's keys does not count."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:_LENGTH]


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def file_state(path: str | Path) -> tuple[int, int] | None:
    """Size and time of change: tells that a file is untouched without reading it. None if it is not there."""
    try:
        status = os.stat(path)  # noqa: PTH116 (called once a file of the corpus, where building a Path shows)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def remembered_digest(path: Path) -> str:
    """`content_digest`, worked out once for as long as the file stays as it is."""
    return _digest_in_state(path, file_state(path))


@lru_cache(64)
def _digest_in_state(path: Path, _state: object) -> str:
    return content_digest(path)
