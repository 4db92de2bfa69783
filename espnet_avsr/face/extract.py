"""Storing the sound and the lip crops of a media file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from espnet_avsr.face.lips import crop_lips
from espnet_avsr.face.mouth_crops import is_mouth_crop, whole_frames
from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.crop_file import Pixels, crops_as_stored, load_face_mask, save_crops
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.kaldi import sound_file
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import load_sound, read_sound, save_sound
from espnet_avsr.media.source import CROP_SCALE, FRAME_RATE, ROI_SIZE, SAMPLE_RATE, WHOLE, Source, Span


@dataclass(frozen=True)
class Extracted:
    """The stored files of a clip. Silence counts as no sound, and a picture with no face as no picture.

    `notes` say what could not be decoded.
    """

    source: Source
    seconds: float
    frames_without_face: int
    notes: tuple[str, ...] = ()


def extract_lips(
    video: Path | MediaFile,
    out: Path,
    size: int,
    span: Span = WHOLE,
    scale: float = CROP_SCALE,
    sound: str | None = None,
) -> np.ndarray:
    """Store a video's lip crops, `size` pixels and `scale` eye distances wide, and return the face mask.

    Among several faces, the one that agrees with `sound` is taken. By default that is the video's own.
    """
    file = video if isinstance(video, MediaFile) else MediaFile(video)
    return save_crops(out, _crops(file, sound, span, size, scale), size)


def extract(source: Source, stored_sound: Path, stored_lips: Path, size: int, scale: float = CROP_SCALE) -> Extracted:
    """Store the sound and the lips of `source`. A file that is there already is kept."""
    if source.sound and not stored_sound.exists():
        file = sound_file(source.sound)
        samples = read_sound(file, source.span)
        _save_notes(stored_sound, file)
        if samples.any():
            save_sound(stored_sound, samples)
    has_sound = bool(source.sound) and stored_sound.exists()

    face = np.zeros(0, bool)
    if source.picture and stored_lips.exists():
        face = load_face_mask(stored_lips)
    elif source.picture:
        file = MediaFile(source.picture)
        face = extract_lips(file, stored_lips, size, source.span, scale, source.sound)
        _save_notes(stored_lips, file)

    sound_seconds = len(load_sound(str(stored_sound))) / SAMPLE_RATE if has_sound else 0.0
    lips_seconds = len(face) / FRAME_RATE if face.any() else 0.0
    stored = Source(str(stored_sound) if has_sound else None, str(stored_lips) if face.any() else None)
    notes = dict.fromkeys(_load_notes(stored_sound) + _load_notes(stored_lips))
    return Extracted(stored, max(sound_seconds, lips_seconds), int((~face).sum()), tuple(notes))


def read_clip(source: Source, pixels: Pixels) -> Clip:
    """The sound and the lips of `source`, with nothing stored."""
    sound = read_sound(source.sound, source.span) if source.sound else Clip().sound
    crops = _crops(MediaFile(source.picture), source.sound, source.span, ROI_SIZE, CROP_SCALE) if source.picture else ()
    return Clip(sound, *crops_as_stored(crops, ROI_SIZE, pixels))


def _crops(video: MediaFile, sound: str | None, span: Span, size: int, scale: float) -> Iterator[av.VideoFrame | None]:
    if is_mouth_crop(video):
        return whole_frames(read_pictures(video, span), size)

    def sound_of_frames(first: int, stop: int) -> np.ndarray:
        start, end = (span.start + frame * span.speed / FRAME_RATE for frame in (first, stop))
        return read_sound(sound or video, Span(start, end, span.speed))

    return crop_lips(read_pictures(video, span), size, scale, sound_of_frames)


def _notes_file(stored: Path) -> Path:
    return stored.with_name(f"{stored.name}.txt")


def _save_notes(stored: Path, file: MediaFile) -> None:
    """Beside the stored file, so that a later run can repeat them without decoding."""
    if file.notes:
        write_lines(_notes_file(stored), file.notes)


def _load_notes(stored: Path) -> list[str]:
    return read_text(_notes_file(stored)).splitlines() if _notes_file(stored).exists() else []
