"""Opening a media file and decoding a track on the file's clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import av
from av.container import InputContainer

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import MAX_RECORDING_SECONDS, MAX_SIDE, MAX_UTTERANCE_SECONDS

# Lossy sound needs earlier packets to decode well, and some formats seek late.
_SEEK_MARGIN = 1.0
_MISSING_END = 1.0
_LOCAL_ONLY = {"protocol_whitelist": "file"}  # a playlist must not make us fetch anything


@dataclass(frozen=True)
class Probe:
    seconds: float
    has_sound: bool
    has_picture: bool


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    """FFmpeg's errors inside the block become a UserError that names the file."""
    if not path.is_file():
        raise UserError(f"{shown(path)} {'is a folder, not a file' if path.is_dir() else 'does not exist'}")
    if not path.stat().st_size:
        raise UserError(f"{shown(path)} is empty: copy it again, or remove it", "empty")
    try:
        # An absolute path is never taken for a URL.
        with av.open(str(path.absolute()), container_options=_LOCAL_ONLY) as container:
            _check_limits(path, container)
            yield container
    except av.FFmpegError as error:
        raise UserError(f"{shown(path)} cannot be decoded ({error.strerror}): copy it again, or remove it") from None


def _check_limits(path: Path, container: InputContainer) -> None:
    if (container.duration or 0) > MAX_RECORDING_SECONDS * av.time_base:
        raise UserError(f"{shown(path)} lasts over {MAX_RECORDING_SECONDS // 3600} hours: cut it up", "too_long")
    codec = getattr(track(container, "video"), "codec_context", None)
    if codec and max(codec.width, codec.height) > MAX_SIDE:
        raise UserError(f"{shown(path)} is more than {MAX_SIDE} pixels wide or high: scale it down", "too_large")


def check_utterance_length(path: Path, seconds: float) -> None:
    if seconds > MAX_UTTERANCE_SECONDS:
        limit = f"over the limit of {MAX_UTTERANCE_SECONDS} s for an utterance"
        raise UserError(f"{shown(path)} lasts {seconds:.0f} s, {limit}: cut it up", "too_long")


def track(container: InputContainer, kind: Literal["audio", "video"]) -> Any:
    """The track that a player would choose, or None. Cover art is no picture."""
    flags = av.stream.Disposition
    tracks = [each for each in container.streams if each.type == kind and not each.disposition & flags.attached_pic]
    return max(tracks, key=lambda each: bool(each.disposition & flags.default), default=None)


def probe(path: Path) -> Probe:
    with open_media(path) as container:
        sound, picture = track(container, "audio"), track(container, "video")
        if sound is None and picture is None:
            raise UserError(f"{shown(path)} has neither sound nor picture")
        if container.duration is not None:
            seconds = container.duration / av.time_base
        else:  # recorded as a stream, as browsers do
            frames = timed_frames(container, sound or picture, 0.0)
            seconds = max((end for _, end, _ in frames), default=0.0)
        return Probe(seconds, sound is not None, picture is not None)


def timed_frames(
    container: InputContainer, stream: Any, start: float, threads: int = 1
) -> Iterator[tuple[float, float, Any]]:
    """(start, end, frame) from `start` or a little before it, in seconds since the file's first timestamp.

    One thread suits work whose files are spread over the cores already.
    """
    name = shown(Path(container.name))
    if stream.codec_context is None:
        raise UserError(f"{name} is in a codec that FFmpeg cannot decode")
    stream.codec_context.thread_count, stream.codec_context.thread_type = threads, "AUTO"
    origin = (container.start_time or 0) / av.time_base
    if start > _SEEK_MARGIN:
        container.seek(int((origin + start - _SEEK_MARGIN) / stream.time_base), stream=stream)
    end = 0.0
    for frame in container.decode(stream):
        time = end if frame.pts is None else frame.time - origin
        if stream.type == "audio":
            end = time + frame.samples / frame.sample_rate
        else:
            end = time + float(frame.duration * stream.time_base or 1 / (stream.guessed_rate or 25))
        if end > MAX_RECORDING_SECONDS:
            raise UserError(f"{name} has a timestamp past {MAX_RECORDING_SECONDS // 3600} hours: code it again")
        yield time, end, frame
    # Only a file with an index states its length; FFmpeg guesses the others' from the bit rate.
    if stream.frames and stream.duration and end < (stated := float(stream.duration * stream.time_base)) - _MISSING_END:
        raise UserError(f"{name} is cut off: it ends after {end:.1f} of {stated:.1f} s; copy it again")
