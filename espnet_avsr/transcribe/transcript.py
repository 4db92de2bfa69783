"""What `Recognizer.transcribe` returns. Times are in seconds on the recording's clock."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from espnet_avsr.search.interface import Word


@dataclass(frozen=True)
class Segment:
    """A stretch of speech that the model recognised at once. `streams` are "audio", "video" or both.

    `speaker` is a label such as "S1", or None if the speakers were not told apart. `lang` is the language that
    Whisper wrote it in, and None for other models.
    """

    start: float
    end: float
    text: str
    streams: tuple[str, ...]
    words: tuple[Word, ...]
    speaker: str | None = None
    lang: str | None = None


@dataclass(frozen=True)
class LeftOut:
    """A stretch of sound that gave no words. `reason` is "not speech" or "damaged"."""

    start: float
    end: float
    reason: str


@dataclass(frozen=True)
class Transcript:
    """`streams` are those that the words came from. `note` says what was missing, damaged or left out."""

    text: str
    streams: tuple[str, ...]
    note: str | None = None
    duration: float = 0.0
    segments: tuple[Segment, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    file: Path | None = field(default=None, compare=False)  # the recording, if it was given as a file

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    def render(self, format: str) -> str:
        """The text of a file in that format: txt, json, srt, vtt or ctm."""
        from espnet_avsr.transcribe.formats import render  # it imports this module

        return render(self, format.lower())

    def write(self, path: str | os.PathLike[str], format: str | None = None, *, overwrite: bool = False) -> None:
        """Saves it as txt, json, srt, vtt, ctm or html. The default format is the path's suffix.

        A file that a person has made or changed is kept, and UserError is raised, unless `overwrite` is set.
        """
        from espnet_avsr.transcribe.saving import save

        path = Path(path)
        save(self, path, (format or path.suffix.removeprefix(".")).lower(), overwrite)
