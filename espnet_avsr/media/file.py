"""A media file that is being read: opening it safely, its limits, and a record of what had to be skipped."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Literal

import av
from av.container import InputContainer

from espnet_avsr.io.digest import file_state
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import MAX_RECORDING_SECONDS, MAX_SIDE
from espnet_avsr.media.timeline import Timeline, scan

type TrackKind = Literal["audio", "video"]

# FFmpeg reads from the file object that we give it. With no protocol allowed, nothing in the file (a playlist, a
# concat list, a reference to another movie) can make it open a second file or an address.
_NO_OTHER_INPUT = {"protocol_whitelist": "none"}
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"<?xml", b"<MPD")
# Their times come from an index or from a count of samples, so they cannot start again.
_FORMATS_WITH_ONE_CLOCK = {"mov", "wav", "w64", "aiff", "caf"}
_RIFF_SIZE_TOLERANCE_BYTES = 4096
_UNKNOWN_RIFF_SIZE = 0x7FFF0000  # programs that write to a pipe state this size or more
_SAME_DAMAGE_SECONDS = 0.5
_TIMES_IN_A_NOTE = 3


@dataclass(frozen=True, order=True)
class Damage:
    """A stretch of a track that could not be decoded, in seconds."""

    start: float
    end: float
    kind: TrackKind


class MediaFile:
    """Pass it to `read_sound` or `read_pictures` in place of a path, and then ask it for its `notes`.

    With `content`, those bytes are the file, and `path` only names it in messages.
    """

    def __init__(self, path: Path | str, content: bytes | None = None) -> None:
        self.path = Path(path)
        self.content = content
        self.name = shown(self.path) if content is None else str(path)
        self.lost_end: float | None = None  # the time at which it ends, if its header promises more
        self.needed_repair = False  # whether frames were put in order, or a seek had to be made again
        self._damage: set[Damage] = set()
        self._has_one_clock: bool | None = None  # None until it has been opened

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        """FFmpeg's errors inside the block become a UserError that names the file."""
        with self._open_bytes() as data:
            first_bytes = data.read(16).removeprefix(b"\xef\xbb\xbf")
            if not first_bytes:
                raise UserError(f"{self.name} is empty: copy it again, or remove it", "empty")
            if first_bytes.startswith(_PLAYLIST_STARTS):
                raise UserError(f"{self.name} is a playlist or other text, and holds no recording: give the recording")
            data.seek(0)
            try:
                with av.open(data, "r", container_options=_NO_OTHER_INPUT) as container:
                    self._read_header(container)
                    yield container
            except av.FFmpegError as error:
                raise self.undecodable(error.strerror) from None

    @cached_property
    def timeline(self) -> Timeline | None:
        """None for a format whose header and timestamps can be trusted."""
        if self._has_one_clock is None:
            with self.open():  # which reads the header
                pass
        if self._has_one_clock:
            return None
        timeline = _scanned(self.path, file_state(self.path), self.content)
        self.check_length(timeline.seconds)
        return timeline

    def add_damage(self, damage: Damage) -> None:
        self._damage.add(damage)

    def damage(self, kind: TrackKind) -> list[Damage]:
        """What was skipped in the parts of the track that were read. Neighbouring packets make one stretch."""
        merged: list[Damage] = []
        for damage in sorted(each for each in self._damage if each.kind == kind):
            if merged and damage.start - merged[-1].end <= _SAME_DAMAGE_SECONDS:
                merged[-1] = Damage(merged[-1].start, max(merged[-1].end, damage.end), kind)
            else:
                merged.append(damage)
        return merged

    @property
    def notes(self) -> list[str]:
        """What the user should know about the parts that were read. Empty if nothing was wrong."""
        notes = []
        for track_name, damage in (("sound", self.damage("audio")), ("picture", self.damage("video"))):
            if damage:
                times = ", ".join(clock_time(each.start) for each in damage[:_TIMES_IN_A_NOTE])
                more = f" and {len(damage) - _TIMES_IN_A_NOTE} more places" if damage[_TIMES_IN_A_NOTE:] else ""
                seconds = sum(each.end - each.start for each in damage)
                notes.append(f"skipped {seconds:.2f} s of damaged {track_name} at {times}{more}")
        if self.lost_end is not None:
            notes.append(f"it ends at {clock_time(self.lost_end)}, earlier than its header says")
        return notes

    def is_shorter_than_riff_size(self) -> bool:
        """For a WAV file, whose length FFmpeg takes from its size without a word if the header promises more."""
        with self._open_bytes() as data:
            stated = int.from_bytes(data.read(8)[4:], "little")
            return data.seek(0, io.SEEK_END) + _RIFF_SIZE_TOLERANCE_BYTES < stated < _UNKNOWN_RIFF_SIZE

    def check_length(self, seconds: float) -> None:
        if seconds > MAX_RECORDING_SECONDS:
            raise UserError(f"{self.name} lasts over {MAX_RECORDING_SECONDS // 3600} hours: cut it up", "too_long")

    def undecodable(self, cause: str | None) -> UserError:
        return UserError(f"{self.name} cannot be decoded ({cause}): copy it again, or remove it")

    def _open_bytes(self) -> BinaryIO:
        if self.content is not None:
            return io.BytesIO(self.content)
        if not self.path.is_file():
            raise UserError(f"{self.name} {'is a folder, not a file' if self.path.is_dir() else 'does not exist'}")
        try:
            return self.path.open("rb", buffering=0)
        except OSError as error:
            raise UserError(f"cannot read {self.name}: {error.strerror}") from None

    def _read_header(self, container: InputContainer) -> None:
        self._has_one_clock = format_name(container) in _FORMATS_WITH_ONE_CLOCK and container.duration is not None
        if self._has_one_clock:
            self.check_length((container.duration or 0) / av.time_base)
        codec = getattr(track(container, "video"), "codec_context", None)
        if codec and max(codec.width, codec.height) > MAX_SIDE:
            raise UserError(f"{self.name} is more than {MAX_SIDE} pixels wide or high: scale it down", "too_large")


def notes_of(*files: MediaFile | None) -> list[str]:
    """Each note once: the sound and the picture of a clip may come from the same file."""
    return list(dict.fromkeys(note for file in files if file for note in file.notes))


def track(container: InputContainer, kind: TrackKind) -> Any:
    """The track that a player would choose, or None. Cover art is not a picture."""
    flags = av.stream.Disposition
    tracks = [each for each in container.streams if each.type == kind and not each.disposition & flags.attached_pic]
    return max(tracks, key=lambda each: bool(each.disposition & flags.default), default=None)


def chosen_tracks(container: InputContainer) -> list[Any]:
    return [stream for stream in (track(container, "audio"), track(container, "video")) if stream is not None]


def format_name(container: InputContainer) -> str:
    """FFmpeg's first name for the format: "mov" also stands for MP4, and "matroska" for WebM."""
    return container.format.name.partition(",")[0]


def clock_time(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


@lru_cache(4)  # the segments of a long recording are read one after another
def _scanned(path: Path, _state: object, content: bytes | None) -> Timeline:
    file = MediaFile(path, content)
    with file.open() as container:
        if not (streams := chosen_tracks(container)):
            raise UserError(f"{file.name} has neither sound nor picture")
        return scan(container, streams)
