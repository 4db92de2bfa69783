"""A recording in a form that browsers play."""

from pathlib import Path

import av

from espnet_avsr.io.ownership import may_replace, owned_file
from espnet_avsr.media.encode import with_black_gaps, write_video
from espnet_avsr.media.file import MediaFile, chosen_tracks
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound, save_sound

_CONTAINERS = {"mp4", "webm", "wav", "flac", "mp3", "ogg", "aac"}
_CODECS = {"h264", "vp8", "vp9", "av1", "aac", "mp3", "opus", "vorbis", "flac", "pcm_s16le", "pcm_s24le", "pcm_f32le"}
_PREVIEW_HEIGHT = 360  # pixels
_PREVIEW_CRF = 26
_LENGTH_TOLERANCE_SECONDS = 1.0


def playable(path: Path, beside: Path, overwrite: bool = False) -> Path:
    """The file itself if browsers play it; else a small copy, written as `<stem of beside>.preview.mp4` or `.flac`.

    If a person's file has that name, the copy gets a number, unless `overwrite` is set.
    """
    file = MediaFile(path)
    if _browsers_play(file):
        return path
    sound = read_sound(file)
    pictures = (picture.whole(_PREVIEW_HEIGHT) if picture else None for picture in read_pictures(file))
    first_frame, frames = with_black_gaps(pictures, [])
    suffix = ".flac" if first_frame is None else ".mp4"
    copy = beside.with_suffix(f".preview{suffix}")
    number = 1
    while copy.resolve() == path.resolve() or not (overwrite or may_replace(copy)):
        number += 1
        copy = beside.with_suffix(f".preview.{number}{suffix}")
    with owned_file(copy, overwrite=overwrite) as partial:
        if first_frame is None:
            save_sound(partial, sound)
        else:
            write_video(partial, frames, sound, crf=_PREVIEW_CRF)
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
