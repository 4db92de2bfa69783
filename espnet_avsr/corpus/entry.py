"""An utterance as a corpus lists it, before any of its media is opened."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.spreadsheet import Lines
from espnet_avsr.media.source import WHOLE, Span


@dataclass(frozen=True)
class Entry:
    speaker_name: str  # as the corpus spells it
    name: str
    subset: str | None = None  # the set that the corpus itself puts it in
    videos: tuple[str, ...] = ()
    sounds: tuple[str, ...] = ()
    transcripts: tuple[str, ...] = ()
    machine_marks: tuple[str, ...] = ()
    text: str | None = None  # if it does not come from a file of its own
    rows: tuple[Lines, ...] = ()  # the rows of tables that describe it
    lang: str | None = None  # if the corpus says
    span: Span = WHOLE
    archive: Path | None = None  # the archive that its sound is still packed in
    problem: UserError | None = None  # why it cannot be used, if listing has shown that already
    has_namesake: bool = False  # another speaker's name gives the same id

    @cached_property
    def speaker(self) -> str:
        return distinct_id(self.speaker_name) if self.has_namesake else as_id(self.speaker_name)

    @cached_property
    def id(self) -> str:
        return f"{self.speaker}-{as_id(self.name)}"

    @property
    def media(self) -> tuple[str, ...]:
        return self.videos + self.sounds

    @property
    def files(self) -> tuple[str, ...]:
        return self.media + self.transcripts + self.machine_marks

    @property
    def location(self) -> str:
        """The file or the row to name in a message."""
        return shown(Path(self.files[0])) if self.files else str(self.rows[0])


def as_id(name: str) -> str:
    """A name that a Kaldi table can hold."""
    return re.sub(r"[^\w.+-]", "_", unicodedata.normalize("NFC", name))


def distinct_id(name: str) -> str:
    """An id that tells `x y` from `x_y`, and `N (1)` from `N [1]`."""
    return f"{as_id(name)}.{digest(unicodedata.normalize('NFC', name))[:4]}"


def loose_name(name: str) -> str:
    """What a name and its cell in a spreadsheet have in common: 007 becomes 7 there, and case is easily mistyped."""
    return re.sub(r"^0*(\d+?)(?:[._]0+)?$", r"\1", as_id(name)).casefold()
