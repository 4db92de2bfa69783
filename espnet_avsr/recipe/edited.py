"""Finding a transcript that was edited in the corpus after stage 1 read it."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.io.digest import changed_after, file_state
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.recipe.step import STAMP


def find_edited_transcript(
    entries: Sequence[Entry], layout: str, lang: str, data: Path, is_untouched: Callable[[Path], bool]
) -> str | None:
    """The place of a transcript whose words are no longer those of its data dir. Only changed files are read.

    `is_untouched` tells whether a data dir is as stage 1 wrote it. In one that is not, other words may be the
    user's own correction, so a transcript counts only if it was saved later, and not if it was merely copied.
    """
    read_at = (data / STAMP).stat().st_mtime_ns
    changed = {entry.id: entry for entry in entries if any(changed_after(file, read_at) for file in _text_files(entry))}
    if not changed:
        return None
    from espnet_avsr.corpus.reader import transcript_location, typed_text
    from espnet_avsr.text.normalize import normalize

    for folder in [stamp.parent for stamp in data.glob(f"*/{STAMP}") if (stamp.parent / "text").exists()]:
        untouched = is_untouched(folder)
        for key, text in read_table(folder / "text").items():
            entry = changed.get(key)
            if entry is None or not (untouched or _saved_after(entry, read_at)):
                continue
            try:
                if normalize(typed_text(entry, layout), entry.lang or lang) != text:
                    return transcript_location(entry)
            except UserError:  # it could be read before
                return transcript_location(entry)
    with suppress(OSError):  # so that the next run need not read them again
        (data / STAMP).touch()
    return None


def _text_files(entry: Entry) -> list[str]:
    return [*entry.transcripts, *(os.fspath(row.file) for row in entry.rows)]


def _saved_after(entry: Entry, moment_ns: int) -> bool:
    return any(state[1] > moment_ns for state in map(file_state, _text_files(entry)) if state)
