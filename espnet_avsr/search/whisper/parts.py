"""The stretches of a clip that Whisper decodes one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLES_PER_FRAME
from espnet_avsr.media.vad import speech_probability
from espnet_avsr.search.whisper.window import FRAME_SAMPLES, count_frames

_FRAMES_PER_PICTURE = ENCODER_RATE // FRAME_RATE
_SMOOTHING_FRAMES = 9
_LAST_WORD_FRAMES = 25  # a word ends within 0.5 s of the frame that its last token attends to
_MIN_DECODED_FRAMES = 10
# Sound after the last word is skipped speech if so much of it is surely speech, and it is nearly as loud.
_MIN_SKIPPED_SECONDS = 1.0
_SPEECH_PROBABILITY = 0.8
_MAX_LEVEL_DROP_DB = 3.0


@dataclass(frozen=True)
class Part:
    """All frames here are the encoder's, of 20 ms."""

    clip_number: int
    start: int  # the frame of the whole clip at which it starts
    clip: Clip
    encoded: np.ndarray | None = None  # the encoder's output (T, D), if it was made elsewhere
    follows: str | None = None  # if the search skipped this stretch at first, the text that came before it

    @property
    def frames(self) -> int:
        return max(count_frames(self.clip.sound), len(self.clip.lips) * _FRAMES_PER_PICTURE)

    def levels(self) -> np.ndarray:
        """The level of each frame, in dB."""
        padded = np.pad(self.clip.sound, (0, self.frames * FRAME_SAMPLES - len(self.clip.sound)))
        return 10 * np.log10(padded.reshape(-1, FRAME_SAMPLES).var(axis=1) + 1e-12)

    def between(self, start: int, stop: int) -> "Part":
        pictures = slice(start // _FRAMES_PER_PICTURE, -(-stop // _FRAMES_PER_PICTURE))
        sound = self.clip.sound[start * FRAME_SAMPLES : stop * FRAME_SAMPLES]
        clip = replace(self.clip, sound=sound, lips=self.clip.lips[pictures], face=self.clip.face[pictures])
        return Part(self.clip_number, self.start + start, clip)


def fit_to_window(part: Part, window: int) -> Iterator[Part]:
    """A part that is longer than the window is cut where it is quietest, between two pictures."""
    while part.frames > window:
        levels = part.between(0, window).levels()
        levels = np.convolve(np.pad(levels, _SMOOTHING_FRAMES // 2, "edge"), np.ones(_SMOOTHING_FRAMES), "valid")
        first, last = window // 2, min(window, part.frames - window // 4)
        cut = first + int(levels[first:last].argmin())
        cut -= cut % _FRAMES_PER_PICTURE
        yield part.between(0, cut)
        part = part.between(cut, part.frames)
    yield part


def start_of_skipped_speech(part: Part, last_focus: int) -> int | None:
    """The frame from which to decode again, if speech goes on well past the frame that the last word attends to.

    Whisper sometimes ends its text early. It often does when a sentence is said a second time.
    """
    if part.frames - last_focus < _LAST_WORD_FRAMES + _MIN_SKIPPED_SECONDS * ENCODER_RATE:
        return None
    levels = part.levels()
    start = last_focus + int(levels[last_focus : last_focus + _LAST_WORD_FRAMES].argmin())
    if start < _MIN_DECODED_FRAMES:
        return None
    if np.percentile(levels[start:], 95) < np.percentile(levels[:start], 95) - _MAX_LEVEL_DROP_DB:
        return None
    rest = part.clip.sound[start * FRAME_SAMPLES :]
    is_speech = speech_probability(np.pad(rest, (0, SAMPLES_PER_FRAME - len(rest) % SAMPLES_PER_FRAME)))
    return start if (is_speech > _SPEECH_PROBABILITY).sum() >= _MIN_SKIPPED_SECONDS * FRAME_RATE else None
