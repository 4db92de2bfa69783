"""One unbroken clock for a file whose timestamps may start again or leap, as in recordings that were joined.

The packets are read once, and not decoded. That also gives the true length, which many headers only guess.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import av
from av.container import InputContainer

from espnet_avsr.media.source import FRAME_RATE, MAX_RECORDING_SECONDS

_MAX_STEP_BACK_SECONDS = 0.5  # a smaller step back is an overlap, and not a new start
_MAX_GAP_SECONDS = 10.0  # the ffmpeg program closes longer gaps too (its dts_delta_threshold)
_KEY_FRAME_SPACING_SECONDS = 1.0
_MAX_READ_ERRORS_IN_A_ROW = 100
_AAC_FRAME_SAMPLES = 1024
_ADTS_SAMPLE_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350)


@dataclass
class Part:
    """A stretch of a file with one clock. Adding `shift` to its timestamps puts them on the unbroken clock."""

    number: int
    first_timestamp: float
    shift: float


@dataclass(frozen=True)
class KeyFrame:
    """A packet at which decoding can start."""

    timestamp: float
    part: Part
    packet_number: int
    byte_position: int


@dataclass
class TrackClock:
    """Follows the timestamps of one track. They are in seconds, as the file gives them."""

    part: Part
    end: float
    last_decode_time: float | None = None
    packets: int = 0
    part_starts: dict[int, Part] = field(default_factory=dict)  # by packet number
    key_frames: list[KeyFrame] = field(default_factory=list)
    previous: tuple[Part, float] | None = None  # the part before this one, and the last decode time in it

    @property
    def shifted_end(self) -> float:
        return self.end + self.part.shift


@dataclass(frozen=True)
class Timeline:
    """`seconds` is the length of the sound and the picture. `tracks` is by stream index."""

    seconds: float
    seconds_missing: float  # of the length that the header states
    restart_times: tuple[float, ...]
    tracks: dict[int, TrackClock]
    has_true_timestamps: bool = True


def read_packets(container: InputContainer, *streams: Any) -> Iterator[av.Packet]:
    """The packets that hold data. Reading goes on after bytes that make no sense."""
    may_leap = clock_may_leap(container)
    errors = 0
    while errors < _MAX_READ_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    errors = 0
                    if may_leap and _has_wild_timestamp(packet):
                        packet.pts = packet.dts
                    yield packet
            return
        except av.InvalidDataError:
            errors += 1


def clock_may_leap(container: InputContainer) -> bool:
    """Whether the format allows timestamps to change at any point, as broadcast formats and Ogg do."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def scan(container: InputContainer, streams: list[Any]) -> Timeline:
    """Read the whole file, or as much of it as shows that it is over the limit."""
    origin = (container.start_time or 0) / av.time_base
    parts = [Part(0, origin, 0.0)]
    clocks = {stream.index: TrackClock(parts[0], origin) for stream in streams}
    may_leap = clock_may_leap(container)
    end_of_other_tracks = 0.0  # subtitles count towards the length in the header
    aac_frames_by_rate = Counter[int]()
    is_raw_aac = container.format.name == "aac"
    for packet in read_packets(container):
        if is_raw_aac and (rate := _adts_sample_rate(packet)):
            aac_frames_by_rate[rate] += 1
        clock = clocks.get(packet.stream_index)
        if clock is None:
            if packet.pts is not None and packet.time_base:
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                end_of_other_tracks = max(end_of_other_tracks, end)
            continue
        _advance(clock, packet, parts, list(clocks.values()), may_leap)
        if clock.shifted_end - origin > MAX_RECORDING_SECONDS:
            break
    if len(aac_frames_by_rate) > 1:  # FFmpeg times the whole of a raw AAC file by its first sample rate
        seconds = sum(frames * _AAC_FRAME_SAMPLES / rate for rate, frames in aac_frames_by_rate.items())
        return Timeline(seconds, 0.0, (), clocks, has_true_timestamps=False)
    end = max(clock.shifted_end for clock in clocks.values())
    stated = container.duration / av.time_base if container.duration and _states_length(container) else 0.0
    missing = max(0.0, stated - max(end, end - origin, end_of_other_tracks))
    return Timeline(end - origin, missing, tuple(p.first_timestamp + p.shift - origin for p in parts[1:]), clocks)


def _has_wild_timestamp(packet: av.Packet) -> bool:
    """One wrong bit in a broadcast can put a frame hours after the time at which it is decoded."""
    if packet.pts is None or packet.dts is None or not packet.time_base:
        return False
    return packet.pts != packet.dts and abs(packet.pts - packet.dts) * packet.time_base > _MAX_GAP_SECONDS


def _adts_sample_rate(packet: av.Packet) -> int | None:
    header = bytes(packet)[:3]
    if len(header) < 3 or header[0] != 0xFF:
        return None
    index = (header[2] >> 2) & 0xF
    return _ADTS_SAMPLE_RATES[index] if index < len(_ADTS_SAMPLE_RATES) else None


def _states_length(container: InputContainer) -> bool:
    return container.duration_estimation_method == "stream" and not clock_may_leap(container)


def _advance(clock: TrackClock, packet: av.Packet, parts: list[Part], clocks: list[TrackClock], may_leap: bool) -> None:
    stream: Any = packet.stream
    tick = float(stream.time_base)
    decode_time = None if packet.dts is None else packet.dts * tick
    start = decode_time if packet.pts is None else packet.pts * tick
    if start is None:
        start = clock.end
    if decode_time is not None:
        last = clock.last_decode_time
        steps_back = last is not None and decode_time < last - _MAX_STEP_BACK_SECONDS
        leaps = may_leap and decode_time + clock.part.shift > max(c.shifted_end for c in clocks) + _MAX_GAP_SECONDS
        if steps_back or leaps:
            _change_part(clock, start, decode_time, parts)
        clock.last_decode_time = decode_time
    seconds = (packet.duration or 0) * tick
    if not seconds and stream.type == "video":
        seconds = 1 / float(stream.guessed_rate or FRAME_RATE)
    clock.end = max(clock.end, start + seconds)
    if packet.is_keyframe and packet.pos is not None:
        latest = clock.key_frames[-1] if clock.key_frames else None
        if not latest or latest.part is not clock.part or start - latest.timestamp >= _KEY_FRAME_SPACING_SECONDS:
            clock.key_frames.append(KeyFrame(start, clock.part, clock.packets, packet.pos))
    clock.packets += 1


def _change_part(clock: TrackClock, start: float, decode_time: float, parts: list[Part]) -> None:
    """Sound and picture share each part, so that they stay in step. It begins when both have ended the last one."""
    shift = clock.shifted_end - start
    begun = [part for part in parts[clock.part.number + 1 :] if abs(start - part.first_timestamp) < _MAX_GAP_SECONDS]
    if clock.previous and 0 <= decode_time - clock.previous[1] < _MAX_STEP_BACK_SECONDS:
        part = clock.previous[0]  # only a packet or two had wrong timestamps
    elif begun:
        part = begun[-1]
        part.shift = max(part.shift, shift)
    else:
        part = Part(len(parts), start, shift)
        parts.append(part)
    clock.previous = None if clock.last_decode_time is None else (clock.part, clock.last_decode_time)
    clock.part = clock.part_starts[clock.packets] = part
    clock.end = start
