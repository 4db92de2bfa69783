"""A recording in a form that browsers play."""

from pathlib import Path

from espnet_avsr.media.container import open_media, track
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound, save_sound

_CONTAINERS = {"mp4", "webm", "wav", "flac", "mp3", "ogg", "aac"}
_CODECS = {"h264", "vp8", "vp9", "av1", "aac", "mp3", "opus", "vorbis", "flac", "pcm_s16le", "pcm_s24le", "pcm_f32le"}
_ROWS = 360


def playable(file: Path, beside: Path) -> Path:
    """The file itself if it will do; else a small copy, written as `<stem of beside>.preview.mp4` or `.flac`."""
    with open_media(file) as container:
        tracks = [each for each in (track(container, "video"), track(container, "audio")) if each is not None]
        codecs = {each.codec_context and each.codec_context.codec.canonical_name for each in tracks}
        if _CONTAINERS & {*container.format.name.split(",")} and codecs <= _CODECS:
            return file
    sound, frames = (
        read_sound(str(file)),
        (picture.whole(_ROWS) if picture else None for picture in read_pictures(file)),
    )
    if not write_video(copy := beside.with_suffix(".preview.mp4"), frames, sound, crf=26):
        save_sound(copy := beside.with_suffix(".preview.flac"), sound)
    return copy
