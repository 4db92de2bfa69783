"""The stretches of a clip that Whisper decodes one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLES_PER_FRAME
from espnet_avsr.media.vad import speech_probability
from espnet_avsr.search.whisper.window import FRAME_SAMPLES, count_frames

_FRAMES_PER_PICTURE = ENCODER_RATE // FRAME_RATE
_SMOOTHING_FRAMES = 9
_WORD_EDGE_FRAMES = 25  # a word starts or ends within 0.5 s of the frame that its first or last token attends to
_MIN_DECODED_FRAMES = 10
# Sound with no word is skipped speech if so much of it is surely speech, and if it is nearly as loud as the rest.
_MIN_SKIPPED_SECONDS = 2.0
_MIN_SKIPPED_SECONDS_AT_END = 1.0
_SPEECH_PROBABILITY = 0.8
_MAX_LEVEL_DROP_DB = 6.0


@dataclass(frozen=True)
class Part:
    """All frames here are the encoder's, of 20 ms."""

    clip_number: int
    start: int  # the frame of the whole clip at which it starts
    clip: Clip
    encoded: np.ndarray | None = None  # the encoder's output (T, D), if it was made elsewhere
    skipped_by: tuple[str, ...] | None = None  # if the search skipped this stretch at first, the words that it gave
    is_end: bool = True  # whether nothing comes after it in the part that skipped it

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


def skipped_speech(part: Part, focus: np.ndarray) -> Iterator[tuple[int, int]]:
    """The stretches of speech that no token attends to. `focus` is the frame that each token attends to.

    Whisper may pass over a speaker, or end its text early. It often does so when a sentence is said a second time.
    """
    levels, attended = part.levels(), np.unique(focus).tolist()
    for before, after in pairwise([None, *attended, None]):
        start, stop = before or 0, part.frames if after is None else after
        is_end = after is None
        least_seconds = _MIN_SKIPPED_SECONDS_AT_END if is_end else _MIN_SKIPPED_SECONDS
        if stop - start < _WORD_EDGE_FRAMES + least_seconds * ENCODER_RATE:
            continue
        if before is not None:
            start += int(levels[start : start + _WORD_EDGE_FRAMES].argmin())
        if after is not None:
            stop -= int(levels[stop - _WORD_EDGE_FRAMES : stop][::-1].argmin())
        decoded = np.concatenate([levels[:start], levels[stop:]])
        if len(decoded) < _MIN_DECODED_FRAMES:
            continue
        is_loud = np.percentile(levels[start:stop], 95) >= np.percentile(decoded, 95) - _MAX_LEVEL_DROP_DB
        if is_loud and _speech_seconds(part.between(start, stop).clip.sound) >= least_seconds:
            yield start, stop


def _speech_seconds(sound: np.ndarray) -> float:
    whole_frames = np.pad(sound, (0, SAMPLES_PER_FRAME - len(sound) % SAMPLES_PER_FRAME))
    return float((speech_probability(whole_frames) > _SPEECH_PROBABILITY).sum() / FRAME_RATE)
