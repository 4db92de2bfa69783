"""A recording in a form that browsers play."""

from pathlib import Path

import av

from espnet_avsr.media.encode import write_video
from espnet_avsr.media.file import MediaFile, chosen_tracks
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound, save_sound

_CONTAINERS = {"mp4", "webm", "wav", "flac", "mp3", "ogg", "aac"}
_CODECS = {"h264", "vp8", "vp9", "av1", "aac", "mp3", "opus", "vorbis", "flac", "pcm_s16le", "pcm_s24le", "pcm_f32le"}
_PREVIEW_HEIGHT = 360  # pixels
_PREVIEW_CRF = 26
_LENGTH_TOLERANCE_SECONDS = 1.0


def playable(path: Path, beside: Path) -> Path:
    """The file itself if browsers play it; else a small copy, written as `<stem of beside>.preview.mp4` or `.flac`."""
    file = MediaFile(path)
    if _browsers_play(file):
        return path
    sound = read_sound(file)
    frames = (picture.whole(_PREVIEW_HEIGHT) if picture else None for picture in read_pictures(file))
    copy = beside.with_suffix(".preview.mp4")
    if not write_video(copy, frames, sound, crf=_PREVIEW_CRF):
        copy = beside.with_suffix(".preview.flac")
        save_sound(copy, sound)
    return copy


def _browsers_play(file: MediaFile) -> bool:
    """Where the clock starts again or the length is a guess, a browser's times would not be the transcript's."""
    with file.open() as container:
        codecs = {each.codec_context and each.codec_context.codec.canonical_name for each in chosen_tracks(container)}
        is_known = bool(_CONTAINERS.intersection(container.format.name.split(","))) and codecs <= _CODECS
        stated_seconds = (container.duration or 0) / av.time_base
    if not (is_known and file.timeline):
        return is_known
    is_length_wrong = stated_seconds and abs(stated_seconds - file.timeline.seconds) > _LENGTH_TOLERANCE_SECONDS
    return not (file.timeline.restart_times or is_length_wrong)
