"""An account of a recording: which streams each segment was recognised from, and what was left out."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from espnet_avsr.io.progress import counted
from espnet_avsr.media.file import clock_time
from espnet_avsr.media.soundtrack import Soundtrack
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.search.interface import ModelInfo, Word
from espnet_avsr.transcribe.pauses import bridged, runs_of
from espnet_avsr.transcribe.recording import Excerpt, Recording
from espnet_avsr.transcribe.transcript import LeftOut

_AUDIBLE_POWER_RATIO = 10 ** (-20 / 10)  # of the recording's loud parts; fainter sound is the room's background
_MIN_AUDIBLE_POWER = 10 ** (-80 / 10)  # of full scale
_MIN_LISTED_FRAMES = 3
_SAME_SOUND_GAP_FRAMES = FRAME_RATE // 2

_WHAT_IS_MISSING = {"audio": "no sound", "video": "no face"}
_WHAT_IS_USED_INSTEAD = {"audio": "the lips", "video": "sound"}


class Account:
    """Give `accepts` every excerpt of the recording, and then read the properties."""

    def __init__(self, recording: Recording, info: ModelInfo) -> None:
        self._recording = recording
        uses = {"audio": info.uses_audio, "video": info.pixels is not None}
        self._model_streams = [stream for stream, is_used in uses.items() if is_used]
        self._recognised: list[tuple[float, tuple[str, ...]]] = []  # each segment's start and streams
        self._noise_starts: list[float] = []
        self._has_voice_over = False
        self._has_words = [np.zeros(len(soundtrack.power), bool) for soundtrack in recording.soundtracks]

    def accepts(self, excerpt: Excerpt, words: Sequence[Word]) -> bool:
        """Whether these words belong in the transcript. Those that may come from noise must be confident."""
        if fmean([word.confidence for word in words] or [0]) < excerpt.min_confidence:
            if words:
                self._noise_starts.append(excerpt.start)
            return False
        self._recognised.append((excerpt.start, excerpt.streams))
        self._has_voice_over = self._has_voice_over or excerpt.is_voice_over
        first = round(excerpt.start * FRAME_RATE)
        self._has_words[excerpt.channel][first : first + round(excerpt.seconds * FRAME_RATE)] = bool(words)
        return bool(words)

    @property
    def lacking(self) -> str | None:
        """What the recording lacks, if it has nothing at all for this model."""
        if self._recording.has_face or ("audio" in self._model_streams and self._recording.has_sound):
            return None
        return " and ".join(_WHAT_IS_MISSING[stream] for stream in self._model_streams)

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(stream for stream in self._model_streams if any(stream in own for _, own in self._recognised))

    @property
    def note(self) -> str | None:
        notes = self._stream_notes() if self._recognised else ["no speech was found"]
        if self._recognised and self._noise_starts:
            notes.append(f"left out as noise: {_count_and_first(self._noise_starts)}")
        if len(self._recording.soundtracks) > 1:
            notes.append(f"{len(self._recording.soundtracks)} channels hold different speech, and were read one by one")
        if self._recording.file:
            notes += self._recording.file.notes
        return ". ".join(notes) or None

    @property
    def left_out(self) -> tuple[LeftOut, ...]:
        """The sound that gave no words, in the order of time."""
        stretches = []
        for soundtrack, has_words in zip(self._recording.soundtracks, self._has_words, strict=True):
            for start, stop in bridged(runs_of(_is_audible(soundtrack) & ~has_words), _SAME_SOUND_GAP_FRAMES):
                if stop - start >= _MIN_LISTED_FRAMES:
                    end = round(min(stop / FRAME_RATE, self._recording.seconds), 3)
                    stretches.append(LeftOut(start / FRAME_RATE, end, "not speech"))
        for damage in self._recording.file.damage("audio") if self._recording.file else ():
            stretches.append(LeftOut(round(damage.start, 3), round(damage.end, 3), "damaged"))
        return tuple(sorted(stretches, key=lambda stretch: stretch.start))

    def _stream_notes(self) -> list[str]:
        notes = []
        for stream in self._model_streams:
            if starts := [start for start, own in self._recognised if stream not in own]:
                where = f" in {_count_and_first(starts)}" if stream in self.streams else ""
                result = f"recognised from {_WHAT_IS_USED_INSTEAD[stream]} alone"
                missing = "no speaking face" if stream == "video" and self._has_voice_over else _WHAT_IS_MISSING[stream]
                notes.append(f"{missing}{where}; {result if self._model_streams[1:] else 'left out'}")
        return notes


def _is_audible(soundtrack: Soundtrack) -> np.ndarray:
    return soundtrack.power > max(soundtrack.loud_power * _AUDIBLE_POWER_RATIO, _MIN_AUDIBLE_POWER)


def _count_and_first(starts: Sequence[float]) -> str:
    return f"{counted(len(starts), 'segment')}, first at {clock_time(starts[0])}"
