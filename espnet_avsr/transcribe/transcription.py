"""One recording on its way to a transcript. Its excerpts may be decoded together with those of other recordings."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.search.interface import ModelInfo, Word
from espnet_avsr.transcribe import writing
from espnet_avsr.transcribe.account import Account
from espnet_avsr.transcribe.crosstalk import without_crosstalk
from espnet_avsr.transcribe.recording import Excerpt, open_recording
from espnet_avsr.transcribe.speakers import Diarizer, SpeakerCount, checked_count
from espnet_avsr.transcribe.transcript import Segment, Transcript


class Transcription:
    """`add` the words of each of its `excerpts`, and then call `finish`.

    A recording that cannot be used gives no more excerpts, and `finish` raises its UserError. So it does not stop the
    recordings that are decoded with it.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | np.ndarray | None,
        info: ModelInfo,
        speakers: SpeakerCount | None,
        sample_rate: int = SAMPLE_RATE,
        video: np.ndarray | None = None,
        fps: float = FRAME_RATE,
    ) -> None:
        count = None if speakers is None else checked_count(speakers)
        self._error: UserError | None = None
        self.seconds = 0.0
        self._file = Path(source) if isinstance(source, str | os.PathLike) else None
        self._segments: list[Segment] = []
        self._open_files = ExitStack()
        opening = open_recording(source, info, sample_rate, video, fps, needs_faces=speakers not in (None, 1))
        try:
            self._recording = self._open_files.enter_context(opening)
        except UserError as error:
            self._error = error
            return
        self.seconds = self._recording.seconds
        self._account = Account(self._recording, info)
        self._diarizer = None if speakers is None else Diarizer(self._recording, count)

    def excerpts(self) -> Iterator[Excerpt]:
        if self._error:
            return
        try:
            yield from self._recording.excerpts()
        except UserError as error:
            self._error = error

    def add(self, excerpt: Excerpt, words: tuple[Word, ...], lang: str | None) -> None:
        """The words' times are from the start of the recording."""
        if self._account.accepts(excerpt, words):
            text = " ".join(word.text for word in words)
            segment = Segment(words[0].start, words[-1].end, text, excerpt.streams, words, lang=lang)
            self._segments.append(segment)
            if self._diarizer:
                self._diarizer.add(excerpt, segment)

    def finish(self) -> Transcript:
        """The transcript as the model wrote it. This closes the recording."""
        with self._open_files:
            if self._error:
                raise self._error
            segments = self._diarizer.labelled_segments() if self._diarizer else self._segments
        account = self._account
        if account.lacking:
            raise UserError(f"{self._recording.name} has {account.lacking}, so this model has nothing to recognise")
        segments = writing.joined(without_crosstalk(segments))
        text = " ".join(segment.text for segment in segments)
        return Transcript(
            text, account.streams, account.note, self.seconds, tuple(segments), account.left_out, self._file
        )
