"""The user's cache, for what is slow to make from a model's files. All of it can be deleted at any time."""

import atexit
import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from espnet_avsr.io.digest import digest, digests_kept_in, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import noticing_a_full_disk

MAX_BYTES = 10 * 2**30  # past this, the entries that have been unused for longest are deleted
LEXICON = "lexicon"  # the kind of entry that spells out words
_CONVERTED = "converted"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "espnet-avsr")


def cached_entries(kind: str) -> list[Path]:
    """The folders that `load_cached` has made for this kind of thing."""
    return sorted((cache_folder() / _CONVERTED).glob(f"{kind}-*"))


def files_key(files: Iterable[Path]) -> str:
    """A digest of the files' content. They are read again only when they have changed."""
    with contextlib.suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    with digests_kept_in(cache_folder() / "digests.txt"):
        return digest([remembered_digest(file) for file in files])


def load_cached[T](kind: str, key: str, make: Callable[[Path], None], load: Callable[[Path], T]) -> T:
    """`load` of the folder that `make` has filled, now or on an earlier call with this key.

    An entry that does not load is made again. If the cache cannot be written, a temporary folder takes its place.
    """
    entry = cache_folder() / _CONVERTED / f"{kind}-{key}"
    if entry.is_dir():
        with contextlib.suppress(OSError):
            os.utime(entry)
        try:
            return load(entry)
        except UserError:
            raise
        except Exception:  # each library reports a damaged file in its own way
            shutil.rmtree(entry, ignore_errors=True)
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(prefix=".partial", dir=entry.parent))
    except OSError:
        partial = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, partial, ignore_errors=True)
    with noticing_a_full_disk(partial):
        make(partial)
    try:
        partial.rename(entry)
    except OSError:  # another process was faster, or there is no cache
        return load(partial)
    _delete_oldest(keep=entry)
    return load(entry)


def _delete_oldest(keep: Path) -> None:
    with contextlib.suppress(FileNotFoundError):  # another process is doing the same
        total = 0
        for entry in sorted(keep.parent.iterdir(), key=lambda entry: -entry.stat().st_mtime):
            total += sum(file.stat().st_size for file in entry.iterdir())
            if total > MAX_BYTES and entry != keep:
                shutil.rmtree(entry, ignore_errors=True)
