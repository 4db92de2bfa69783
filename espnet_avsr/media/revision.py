"""Which version of the reader a stored clip needs.

The version is part of a stored file's name. Ordinary files stay at version 1, so their clips, and the models that
were trained on them, stay valid. The kinds that espnet-avsr 0.2.0 read wrongly are at version 2, and so are read again.
"""

from contextlib import closing

from espnet_avsr.media.decode import timed_frames
from espnet_avsr.media.file import MediaFile, TrackKind, format_name
from espnet_avsr.media.kaldi import sound_file
from espnet_avsr.media.sound import is_surround
from espnet_avsr.media.source import Span, is_kaldi_specifier

_SAMPLE_FORMATS_OF_VERSION_1 = ("pcm_s16le", "flac")  # that a command could write


def reader_version(value: str | None, kind: TrackKind, span: Span) -> int:
    """For a value of `wav.scp` or `video.scp`. Only the first frames of the span are decoded."""
    if value is None:
        return 1
    file = sound_file(value) if kind == "audio" else MediaFile(value)
    with file.open() as container:
        has_index = format_name(container) == "mov"
        codecs = [stream.codec_context.name for stream in container.streams.audio if stream.codec_context]
    if kind == "video" and has_index:
        return 1
    if is_kaldi_specifier(value) and not set(codecs).issubset(_SAMPLE_FORMATS_OF_VERSION_1):
        return 2
    if file.timeline and (file.timeline.restart_times or not file.timeline.has_true_timestamps):
        return 2
    with closing(timed_frames(file, kind, span)) as frames:
        first = next(frames, None)
    if kind == "audio" and first and is_surround([channel.name for channel in first.frame.layout.channels]):
        return 2
    return 2 if file.needed_repair else 1
