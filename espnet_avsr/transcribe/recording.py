"""A recording of any length as a series of clips for a model, in bounded memory."""

import heapq
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat

import numpy as np

from espnet_avsr.face.lips import Mouths, crop_mouths, speakers_lips, with_movement
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.container import probe
from espnet_avsr.media.crop_file import crops_as_stored
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.picture import Picture, read_pictures
from espnet_avsr.media.soundtrack import Soundtrack, open_soundtracks
from espnet_avsr.media.source import FRAME_RATE, MAX_PIECE_SECONDS, SAMPLE_RATE
from espnet_avsr.runtime.parallel import cores
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.transcribe.arrays import file_of_samples, pictures_of
from espnet_avsr.transcribe.pauses import CONFIDENCE_IF_SHORT, Cut, cut, is_short_answer

_READ_AHEAD_FRAMES = 60 * FRAME_RATE  # faces are tracked this far before each round of cutting
_MASKING_POWER_RATIO = 10 ** (-15 / 10)  # of the recording's loud parts; noise this strong could hide speech
_SILENT_POWER = 1e-10
_MIN_PEAK = 0.1  # a quieter segment is amplified to it
_LONGEST_PAUSE_FRAMES = 50  # within a segment
_LONGEST_PAUSE_FRAMES_WITH_FACES = 17  # the next words may be another face's
_ONE_UTTERANCE_TOLERANCE = 1.1  # a recording up to this many times the longest segment is not cut


@dataclass(frozen=True)
class Excerpt:
    """What a model is given of one segment. `min_confidence` is the cut's. `channel` numbers the soundtracks."""

    start: float
    seconds: float
    clip: Clip
    min_confidence: float
    channel: int = 0

    @property
    def streams(self) -> tuple[str, ...]:
        lengths = {"audio": len(self.clip.sound), "video": len(self.clip.lips)}
        return tuple(stream for stream, length in lengths.items() if length)


class Recording:
    """Make it with `open_recording`. It has several soundtracks if its channels each hold their own speech."""

    def __init__(
        self,
        file: MediaFile | None,
        seconds: float,
        soundtracks: list[Soundtrack],
        pictures: Callable[[], Iterable[Picture | None]],
        info: ModelInfo,
    ) -> None:
        self.file = file
        self.name = file.name if file else "the recording"
        self.seconds = seconds
        self.soundtracks = soundtracks
        self._segmenters = [
            _Segmenter(soundtrack, pictures(), info, channel, lips_are_speech=len(soundtracks) == 1)
            for channel, soundtrack in enumerate(soundtracks)
        ]

    @property
    def has_sound(self) -> bool:
        return any(len(soundtrack.power) for soundtrack in self.soundtracks)

    @property
    def has_face(self) -> bool:
        """Whether one has been seen so far."""
        return any(segmenter.has_face for segmenter in self._segmenters)

    def excerpts(self) -> Iterator[Excerpt]:
        """In the order of their starts. Those of different soundtracks may overlap."""
        return heapq.merge(*(each.excerpts() for each in self._segmenters), key=lambda excerpt: excerpt.start)


@contextmanager
def open_recording(
    source: str | os.PathLike[str] | np.ndarray | None,
    info: ModelInfo,
    sample_rate: int = SAMPLE_RATE,
    video: np.ndarray | None = None,
    fps: float = FRAME_RATE,
) -> Iterator[Recording]:
    """`source` is a file, or samples at `sample_rate`. `video`, RGB frames at `fps`, replaces the file's picture."""
    is_path = isinstance(source, str | os.PathLike)
    file = MediaFile(os.fspath(source)) if is_path else file_of_samples(source, sample_rate)  # type: ignore[arg-type]
    seconds = probe(file).seconds if file else 0.0
    pictures: Callable[[], Iterable[Picture | None]] = tuple
    if video is not None:
        pictures = partial(pictures_of, video, fps)
        pictures()  # refuses frames of the wrong kind
        seconds = max(seconds, len(video) / fps)
    elif file:
        pictures = partial(read_pictures, file, threads=cores())
    with open_soundtracks(file, split_channels=info.uses_audio) as soundtracks:
        yield Recording(file, seconds, soundtracks, pictures, info)


class _Segmenter:
    """Cuts one soundtrack, and the picture with it, into excerpts."""

    def __init__(
        self,
        sound: Soundtrack,
        pictures: Iterable[Picture | None],
        info: ModelInfo,
        channel: int,
        lips_are_speech: bool,
    ) -> None:
        self._sound = sound
        self._info = info
        self._channel = channel
        self._frames = with_movement(crop_mouths(pictures, info.roi_size, info.crop_scale) if info.pixels else ())
        self._longest = max(math.ceil(min(info.longest, MAX_PIECE_SECONDS) * FRAME_RATE), FRAME_RATE)
        could_hide_speech = (sound.power > sound.loud_power * _MASKING_POWER_RATIO) | (sound.power < _SILENT_POWER)
        self._masked = (could_hide_speech | (not info.uses_audio)) & lips_are_speech
        self._pictures_read = 0
        self.has_face = False
        # The frames that have been read and are not yet in an excerpt, and the number of the first.
        self._mouths: list[Mouths] = []
        self._movement: list[float] = []
        self._offset = 0

    def excerpts(self) -> Iterator[Excerpt]:
        has_ended = False
        while not has_ended:
            has_ended = self._read_ahead() < _READ_AHEAD_FRAMES
            frames = len(self._mouths)
            cuts = self._cut()
            min_confidence = min((each.min_confidence for each in cuts), default=CONFIDENCE_IF_SHORT)
            is_one_utterance = has_ended and not self._offset and frames <= _ONE_UTTERANCE_TOLERANCE * self._longest
            if is_one_utterance and min_confidence < CONFIDENCE_IF_SHORT:
                cuts = [Cut(0, frames, min_confidence)]  # whole, as in stage 12
            # What lies near the end may be cut differently once more has been read.
            settled = frames if has_ended else frames - self._longest - _LONGEST_PAUSE_FRAMES
            yield from (self._excerpt(each) for each in cuts if each.stop <= settled)
            done = min([settled, *(each.start for each in cuts if each.stop > settled)])
            del self._mouths[:done], self._movement[:done]
            self._offset += done

    def _read_ahead(self) -> int:
        """Returns how many frames were added. Where the sound outlasts the picture, they have no face."""
        filmed = list(islice(self._frames, _READ_AHEAD_FRAMES))
        self._pictures_read += len(filmed)
        sound_left = len(self._sound.power) - self._offset - len(self._mouths)
        unfilmed = max(0, min(_READ_AHEAD_FRAMES, sound_left) - len(filmed))
        for mouths, movements in chain(filmed, repeat(({}, {}), unfilmed)):
            self._mouths.append(mouths)
            self._movement.append(max(movements.values(), default=0.0))
        self.has_face = self.has_face or any(self._mouths)
        return len(filmed) + unfilmed

    def _cut(self) -> list[Cut]:
        frames = slice(self._offset, self._offset + len(self._mouths))
        after_the_sound = (0, len(self._mouths) - len(self._sound.voice[frames]))
        voice = np.pad(self._sound.voice[frames], after_the_sound)
        power = np.pad(self._sound.power[frames], after_the_sound)
        masked = np.pad(self._masked[frames], after_the_sound, constant_values=True)
        longest_pause = _LONGEST_PAUSE_FRAMES_WITH_FACES if self.has_face else _LONGEST_PAUSE_FRAMES
        cuts = []
        for each in cut(voice, np.array(self._movement), masked, self._longest, longest_pause):
            own = slice(each.start, each.stop)
            cuts.append(Cut(each.start, each.stop) if is_short_answer(voice[own], power[own]) else each)
        return cuts

    def _excerpt(self, cut: Cut) -> Excerpt:
        start = self._offset + cut.start
        samples = self._sound.samples(start, self._offset + cut.stop)
        sound = Clip().sound
        if self._info.uses_audio and (peak := np.abs(samples).max(initial=0)):
            # Our models z-score their input. Other models depend on the level, and expect it as it was recorded.
            sound = samples / peak * np.clip(peak, _MIN_PEAK, 1)
        clip = Clip(sound)
        crops = speakers_lips(self._mouths[cut.start : min(cut.stop, max(0, self._pictures_read - self._offset))])
        if self._info.pixels:
            clip = Clip(sound, *crops_as_stored(crops, self._info.roi_size, self._info.pixels))
        seconds = (cut.stop - cut.start) / FRAME_RATE
        return Excerpt(start / FRAME_RATE, seconds, clip, cut.min_confidence, self._channel)
