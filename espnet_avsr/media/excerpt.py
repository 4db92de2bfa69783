"""Copying a source, or a span of it, into the files of a corpus."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.file import MediaFile, notes_of
from espnet_avsr.media.kaldi import sound_file
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound, save_sound
from espnet_avsr.media.source import FRAME_RATE, FaceBox, Source, Span

_BLACK_YUV = (16, 128, 128)
_FACE_BOX_REACH_SECONDS = 1.0  # a clip has some of the pause around a turn, and the face is still there


def write_excerpt(source: Source, folder: Path, name: str, faces: Sequence[FaceBox] = ()) -> list[str]:
    """Write `<name>.mp4`, upright at 25 fps, and `<name>.wav`, which spares the sound a second lossy coding.

    Both are coded anew from the pixels and samples, so no tag, extra track or camera data is copied. With `faces`,
    everything outside them is black. Returns notes of what could not be decoded.
    """
    audio = sound_file(source.sound) if source.sound else None
    video = MediaFile(source.picture) if source.picture else None
    sound = read_sound(audio, source.span) if audio else np.zeros(0, np.float32)
    has_picture = write_video(folder / f"{name}.mp4", _frames(video, source.span, faces) if video else (), sound)
    if sound.any():
        save_sound(folder / f"{name}.wav", sound)
    elif not has_picture:
        raise UserError(f"{shown(Path(source.picture or source.sound or ''))} has no sound or picture there")
    return notes_of(audio, video)


def _frames(video: MediaFile, span: Span, faces: Sequence[FaceBox]) -> Iterator[av.VideoFrame | None]:
    for number, picture in enumerate(read_pictures(video, span)):
        frame = picture.whole() if picture else None
        if frame and faces:
            time = span.start + (number + 0.5) * span.speed / FRAME_RATE
            frame = _black_outside(frame, _box_at(time, faces))
        yield frame


def _box_at(time: float, faces: Sequence[FaceBox]) -> FaceBox | None:
    """Between two boxes the speaker is out of the picture, and somebody else may be in it."""
    if faces[0].start - _FACE_BOX_REACH_SECONDS <= time < faces[0].start:
        return faces[0]
    if faces[-1].end <= time < faces[-1].end + _FACE_BOX_REACH_SECONDS:
        return faces[-1]
    return next((box for box in faces if box.start <= time < box.end), None)


def _black_outside(frame: av.VideoFrame, box: FaceBox | None) -> av.VideoFrame:
    for plane, black in zip(frame.planes, _BLACK_YUV, strict=True):
        pixels = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
        is_outside = np.ones(pixels.shape, bool)
        if box:
            rows = slice(round(box.top * plane.height), round(box.bottom * plane.height))
            is_outside[rows, round(box.left * plane.width) : round(box.right * plane.width)] = False
        pixels[is_outside] = black
    return frame
