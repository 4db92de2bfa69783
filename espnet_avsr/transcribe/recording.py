"""A recording of any length as a series of clips for a model, in bounded memory."""

import heapq
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice, repeat

import numpy as np

from espnet_avsr.face.lips import crops_of
from espnet_avsr.face.mouth_crops import is_mouth_crop
from espnet_avsr.face.mouths import Mouths, crop_mouths, faces_in, lip_activity, whole_mouths, with_movement
from espnet_avsr.face.speaking import SpeakingFaceFinder
from espnet_avsr.face.tracking import Face
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.container import probe
from espnet_avsr.media.crop_file import crops_as_stored
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.picture import Picture, read_pictures
from espnet_avsr.media.soundtrack import Soundtrack, open_soundtracks
from espnet_avsr.media.source import FRAME_RATE, MAX_SEGMENT_SECONDS, SAMPLE_RATE
from espnet_avsr.runtime.parallel import cores
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.transcribe.arrays import check_frames, file_of_samples, pictures_of
from espnet_avsr.transcribe.pauses import CONFIDENCE_IF_SHORT, Cut, cut, is_short_answer

_READ_AHEAD_FRAMES = 60 * FRAME_RATE  # faces are tracked this far before each round of cutting
_MASKING_POWER_RATIO = 10 ** (-15 / 10)  # of the recording's loud parts; noise this strong could hide speech
_SILENT_POWER = 1e-10
_MIN_PEAK = 0.1  # a quieter segment is amplified to it
_LONGEST_PAUSE_FRAMES = 50  # within a segment
_LONGEST_PAUSE_FRAMES_WITH_FACES = 17  # the next words may be another face's
_ONE_UTTERANCE_TOLERANCE = 1.1  # a recording up to this many times the longest segment is not cut


@dataclass(frozen=True)
class FaceRun:
    """A face from one frame of the recording to another, and a box that holds its head meanwhile."""

    face: Face
    start: int
    stop: int
    head_box: np.ndarray


@dataclass(frozen=True)
class Excerpt:
    """What a model is given of one segment. `min_confidence` is the cut's. `channel` numbers the soundtracks."""

    start: float
    seconds: float
    clip: Clip
    min_confidence: float
    channel: int = 0
    speaking_faces: tuple[FaceRun, ...] = ()
    all_faces: tuple[FaceRun, ...] = ()

    @property
    def is_voice_over(self) -> bool:
        return bool(self.all_faces) and not self.speaking_faces

    @property
    def streams(self) -> tuple[str, ...]:
        lengths = {"audio": len(self.clip.sound), "video": len(self.clip.lips)}
        return tuple(stream for stream, length in lengths.items() if length)


@dataclass(frozen=True)
class _Video:
    """`pictures` starts at the beginning each time that it is called."""

    pictures: Callable[[], Iterable[Picture | None]] = tuple
    is_mouth_crop: bool = False

    def mouths(self, info: ModelInfo) -> Iterator[Mouths]:
        if self.is_mouth_crop:
            return whole_mouths(self.pictures(), info.roi_size)
        return crop_mouths(self.pictures(), info.roi_size, info.crop_scale)


class Recording:
    """Make it with `open_recording`. It has several soundtracks if its channels each hold their own speech."""

    def __init__(
        self,
        file: MediaFile | None,
        seconds: float,
        soundtracks: list[Soundtrack],
        video: _Video,
        info: ModelInfo,
    ) -> None:
        self.file = file
        self.name = file.name if file else "the recording"
        self.seconds = seconds
        self.soundtracks = soundtracks
        self._segmenters = [
            _Segmenter(soundtrack, video, info, channel, lips_are_speech=len(soundtracks) == 1)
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
    needs_faces: bool = False,
) -> Iterator[Recording]:
    """`source` is a file, or samples at `sample_rate`. `video`, RGB frames at `fps`, replaces the file's picture.

    With `needs_faces`, the speaking faces are found even for a model that reads no lips.
    """
    is_path = isinstance(source, str | os.PathLike)
    file = MediaFile(os.fspath(source)) if is_path else file_of_samples(source, sample_rate)  # type: ignore[arg-type]
    seconds = probe(file).seconds if file else 0.0
    if video is not None:
        check_frames(video, fps)
        seconds = max(seconds, len(video) / fps)
    picture = _Video()
    if info.pixels or needs_faces:
        if video is not None:
            picture = _Video(partial(pictures_of, video, fps))
        elif file:
            picture = _Video(partial(read_pictures, file, threads=cores()), is_mouth_crop(file))
    with open_soundtracks(file, split_channels=info.uses_audio) as soundtracks:
        yield Recording(file, seconds, soundtracks, picture, info)


class _Segmenter:
    """Cuts one soundtrack, and the picture with it, into excerpts."""

    def __init__(self, sound: Soundtrack, video: _Video, info: ModelInfo, channel: int, lips_are_speech: bool) -> None:
        self._sound = sound
        self._info = info
        self._channel = channel
        self._frames = with_movement(video.mouths(info))
        self._compares_lips_with_sound = info.uses_audio and not video.is_mouth_crop
        self._longest = max(math.ceil(min(info.longest, MAX_SEGMENT_SECONDS) * FRAME_RATE), FRAME_RATE)
        could_hide_speech = (sound.power > sound.loud_power * _MASKING_POWER_RATIO) | (sound.power < _SILENT_POWER)
        self._masked = (could_hide_speech | (not info.uses_audio)) & lips_are_speech
        self._face_finder = SpeakingFaceFinder()
        self._pictures_read = 0
        self.has_face = False
        # The frames that have been read and are not yet in an excerpt, and the number of the first.
        self._mouths: list[Mouths] = []
        self._movement: list[dict[Face, float]] = []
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
            self._movement.append(movements if self._info.pixels else {})
        self.has_face = self.has_face or any(self._mouths)
        return len(filmed) + unfilmed

    def _cut(self) -> list[Cut]:
        frames = slice(self._offset, self._offset + len(self._mouths))
        after_the_sound = (0, len(self._mouths) - len(self._sound.voice[frames]))
        voice = np.pad(self._sound.voice[frames], after_the_sound)
        power = np.pad(self._sound.power[frames], after_the_sound)
        masked = np.pad(self._masked[frames], after_the_sound, constant_values=True)
        reads_lips = self.has_face and self._info.pixels
        longest_pause = _LONGEST_PAUSE_FRAMES_WITH_FACES if reads_lips else _LONGEST_PAUSE_FRAMES
        cuts = []
        for each in cut(voice, lip_activity(self._movement), masked, self._longest, longest_pause):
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
        passage = self._mouths[cut.start : min(cut.stop, max(0, self._pictures_read - self._offset))]
        speakers = self._face_finder.find(passage, samples if self._compares_lips_with_sound else Clip().sound)
        clip = Clip(sound)
        if self._info.pixels:
            clip = Clip(sound, *crops_as_stored(crops_of(speakers, passage), self._info.roi_size, self._info.pixels))
        return Excerpt(
            start=start / FRAME_RATE,
            seconds=(cut.stop - cut.start) / FRAME_RATE,
            clip=clip,
            min_confidence=cut.min_confidence,
            channel=self._channel,
            speaking_faces=tuple(_face_runs(speakers, passage, start)),
            all_faces=tuple(
                run
                for face in faces_in(passage)
                for run in _face_runs([face if face in mouths else None for mouths in passage], passage, start)
            ),
        )


def _face_runs(faces: list[Face | None], passage: list[Mouths], offset: int) -> Iterator[FaceRun]:
    for face, group in groupby(range(len(faces)), key=faces.__getitem__):
        if face:
            frames = list(group)
            boxes = np.array([passage[frame][face].head_box for frame in frames])
            box = np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]
            yield FaceRun(face, offset + frames[0], offset + frames[-1] + 1, box)
