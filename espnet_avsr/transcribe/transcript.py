"""What `Recognizer.transcribe` returns. Times are in seconds on the recording's clock."""

from dataclasses import dataclass

from espnet_avsr.search.interface import Word


@dataclass(frozen=True)
class Segment:
    """A stretch of speech that was recognised in one go. `streams` are "audio", "video" or both.

    `speaker` is a label such as "S1", or None if the speakers were not told apart.
    """

    start: float
    end: float
    text: str
    streams: tuple[str, ...]
    words: tuple[Word, ...]
    speaker: str | None = None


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

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)
