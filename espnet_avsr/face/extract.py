"""Storing the sound and the lip crops of a media file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from espnet_avsr.face.lips import crop_lips
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.crop_file import load_face_mask, save_crops
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import load_sound, read_sound, save_sound
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE, WHOLE, Source, Span


@dataclass(frozen=True)
class Extracted:
    """The stored files of a clip. Silence counts as no sound, and a picture with no face as no picture."""

    source: Source
    seconds: float
    frames_without_face: int


def extract_lips(video: Path, out: Path, size: int, span: Span = WHOLE) -> np.ndarray:
    """Store a video's lip crops and return the face mask."""
    return save_crops(out, crop_lips(read_pictures(video, span), size), size)


def extract(source: Source, sound_file: Path, lips_file: Path, size: int) -> Extracted:
    """Store the sound and the lips of `source`. A file that is there already is kept."""
    if source.sound and not sound_file.exists():
        samples = read_sound(source.sound, source.span)
        if not np.isfinite(samples).all():
            raise UserError(f"{shown(Path(source.sound))} is damaged: some of its samples are not numbers")
        if samples.any():
            save_sound(sound_file, samples)
    face = np.zeros(0, bool)
    if source.picture:
        stored = lips_file.exists()
        face = load_face_mask(lips_file) if stored else extract_lips(Path(source.picture), lips_file, size, source.span)
    sound = str(sound_file) if source.sound and sound_file.exists() else None
    seconds = max(len(load_sound(sound)) / SAMPLE_RATE if sound else 0, face.any() * len(face) / FRAME_RATE)
    return Extracted(Source(sound, str(lips_file) if face.any() else None), float(seconds), int((~face).sum()))
