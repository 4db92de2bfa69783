"""Decoding a track, whole and in order. All sound and all pictures that we read come through here."""

import heapq
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from typing import Any

import av
from av.container import InputContainer

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.file import Damage, MediaFile, TrackKind, format_name, track
from espnet_avsr.media.source import FRAME_RATE, Span
from espnet_avsr.media.timeline import TrackClock, clock_may_leap, read_packets

_SEEK_MARGIN_SECONDS = 1.0  # lossy sound needs earlier packets to decode well
_SEEK_MARGIN_GROWTH = 4
_MAX_MISSING_END_SECONDS = 1.0  # headers are often a little wrong
_MAX_MISSING_END_AFTER_DAMAGE_SECONDS = 0.01
_LOST_SOUND_SECONDS = 0.1  # broadcast formats have no such gap unless packets were lost
_JOINT_SECONDS = 1.0  # this close to a joint, FFmpeg marks packets as corrupt although they are whole
_MAX_B_FRAMES = 16
_FORMATS_IN_DECODING_ORDER = {"avi"}  # they store no presentation times
_FORMATS_THAT_SEEK_BY_BYTE = {"mpegts", "mpeg"}


@dataclass(frozen=True)
class TimedFrame:
    """`start` and `end` are in seconds since the file's first timestamp."""

    start: float
    end: float
    frame: Any  # an AudioFrame or a VideoFrame


def timed_frames(file: MediaFile, kind: TrackKind, span: Span, threads: int = 1) -> Generator[TimedFrame]:
    """The frames from `span.start`, or from a little before it. Nothing if the file has no such track.

    Packets that cannot be decoded are skipped, and recorded in `file`. One thread suits work whose files are spread
    over the cores already.
    """
    margin = _SEEK_MARGIN_SECONDS
    while True:
        with file.open() as container:
            if (stream := track(container, kind)) is None:
                return
            seek_time = span.start - margin
            frames = _TrackDecoder(file, container, stream, span, threads).frames(seek_time)
            first = next(frames, None)
            in_time = first is not None and first.start <= span.start
            if in_time or seek_time <= 0:
                file.needed_repair |= in_time and margin > _SEEK_MARGIN_SECONDS
                yield from chain([first] if first else [], frames)
                return
        margin *= _SEEK_MARGIN_GROWTH  # the seek landed after the last key frame before the span


class _TrackDecoder:
    def __init__(self, file: MediaFile, container: InputContainer, stream: Any, span: Span, threads: int) -> None:
        if stream.codec_context is None:
            raise UserError(f"{file.name} is in a codec that FFmpeg cannot decode")
        stream.codec_context.thread_count = threads
        stream.codec_context.thread_type = "AUTO"
        self._file = file
        self._container = container
        self._stream = stream
        self._span = span
        self._origin = (container.start_time or 0) / av.time_base
        self._restart_times = file.timeline.restart_times if file.timeline else ()
        self._has_true_timestamps = file.timeline is None or file.timeline.has_true_timestamps
        self._end = 0.0  # of the latest frame
        self._ends_in_damage = False

    def frames(self, seek_time: float) -> Iterator[TimedFrame]:
        """Nothing, if a seek to `seek_time` finds no key frame before the span."""
        packets = self._packets_from(seek_time)
        if packets is None:
            return
        frames = self._decoded(packets)
        if self._stream.type == "video" and self._stream.codec_context.has_b_frames:
            frames = self._with_rising_timestamps(frames)
        gaps_are_losses = self._stream.type == "audio" and clock_may_leap(self._container)
        for number, frame in enumerate(frames):
            start = self._start(frame)
            if gaps_are_losses and number and start - self._end > _LOST_SOUND_SECONDS and not self._is_joint(start):
                self._record_stretch(self._end, start)
            self._end = start + self._duration(frame)
            self._file.check_length(self._end)
            yield TimedFrame(start, self._end, frame)
        self._check_end()

    def _packets_from(self, seek_time: float) -> Iterator[av.Packet] | None:
        if not self._has_true_timestamps:
            return self._packets()
        if self._restart_times:  # the same timestamp may come several times, so FFmpeg cannot seek to it
            return self._from_last_key_frame(self._packets_on_one_clock(seek_time), seek_time)
        if seek_time <= 0:
            return self._from_last_key_frame(self._packets(), self._span.start - _SEEK_MARGIN_SECONDS)
        try:
            self._container.seek(int((self._origin + seek_time) / self._stream.time_base), stream=self._stream)
        except av.FFmpegError:
            return None
        packets = self._packets()
        for packet in packets:
            if packet.dts is not None and self._seconds(packet.dts) > self._span.start:
                break
            if packet.is_keyframe:
                return chain([packet], packets) if packet.pts is not None else None
        return None

    def _packets(self) -> Iterator[av.Packet]:
        in_decoding_order = format_name(self._container) in _FORMATS_IN_DECODING_ORDER
        for packet in read_packets(self._container, self._stream):
            if in_decoding_order and packet.pts != packet.dts:
                packet.pts = packet.dts  # in place of FFmpeg's guess, which makes the picture late
                self._file.needed_repair = True
            yield packet

    def _packets_on_one_clock(self, seek_time: float) -> Iterator[av.Packet]:
        assert self._file.timeline
        clock = self._file.timeline.tracks[self._stream.index]
        first_number, shift, packets = self._seek_by_byte(clock, seek_time)
        for number, packet in enumerate(packets, first_number):
            if number in clock.part_starts:
                shift = clock.part_starts[number].shift
            ticks = round(shift / self._stream.time_base)
            packet.pts = None if packet.pts is None else packet.pts + ticks
            packet.dts = None if packet.dts is None else packet.dts + ticks
            yield packet

    def _seek_by_byte(self, clock: TrackClock, seek_time: float) -> tuple[int, float, Iterator[av.Packet]]:
        """The number of the first packet, the shift of its clock, and the packets. Other formats start at the top."""
        earlier = [key for key in clock.key_frames if key.timestamp + key.part.shift - self._origin <= seek_time]
        if len(earlier) < 2 or format_name(self._container) not in _FORMATS_THAT_SEEK_BY_BYTE:
            return 0, 0.0, self._packets()
        # The first packet after such a seek may be a fragment, so go one key frame further back.
        key = earlier[-1]
        self._container.seek(earlier[-2].byte_position, unsupported_byte_offset=True)
        packets = dropwhile(lambda packet: (packet.pos or 0) < key.byte_position, self._packets())
        return key.packet_number, key.part.shift, packets

    def _from_last_key_frame(self, packets: Iterator[av.Packet], time: float) -> Iterator[av.Packet]:
        """Leave out the packets that the frames from `time` on do not need."""
        if time <= 0:
            return packets
        needed: list[av.Packet] = []
        for packet in packets:
            if packet.pts is None or self._seconds(packet.pts) > time:
                return chain(needed, [packet], packets)
            if packet.is_keyframe:
                needed.clear()
            needed.append(packet)
        return iter(needed)

    def _decoded(self, packets: Iterator[av.Packet]) -> Iterator[Any]:
        decoded_any = False
        cause = None
        for packet in chain(packets, [None]):  # None asks for the frames that the decoder still holds
            try:
                frames = self._stream.codec_context.decode(packet)
            except av.FFmpegError as error:
                frames, cause = [], error.strerror
                self._ends_in_damage = True
                self._record_damage(packet)
            else:
                if packet is not None:
                    self._ends_in_damage = self._lost_bytes(packet)
            for frame in frames:
                if frame.is_corrupt:
                    self._record_damage(frame)
            if packet is not None and self._lost_bytes(packet):
                self._record_damage(packet)
            decoded_any = decoded_any or bool(frames)
            yield from frames
        if cause and not decoded_any and not self._span.start:
            raise self._file.undecodable(cause)

    def _with_rising_timestamps(self, frames: Iterator[Any]) -> Iterator[Any]:
        """The decoder gives frames in the order in which they are shown, but they may carry each other's timestamps."""
        waiting = deque(islice(frames, _MAX_B_FRAMES))
        timestamps = sorted(frame.pts for frame in waiting if frame.pts is not None)
        while waiting:
            for later in islice(frames, 1):
                waiting.append(later)
                if later.pts is not None:
                    heapq.heappush(timestamps, later.pts)
            frame = waiting.popleft()
            if frame.pts is not None:
                self._file.needed_repair |= frame.pts != timestamps[0]
                frame.pts = heapq.heappop(timestamps)
            yield frame

    def _record_damage(self, packet_or_frame: Any) -> None:
        start = self._start(packet_or_frame)
        ticks = 0 if packet_or_frame is None else packet_or_frame.duration
        self._record_stretch(start, start + (float(ticks * self._stream.time_base) if ticks else 1 / FRAME_RATE))

    def _record_stretch(self, start: float, end: float) -> None:
        if end > self._span.start and (self._span.end is None or start < self._span.end):
            self._file.add_damage(Damage(max(0.0, start), end, self._stream.type))

    def _lost_bytes(self, packet: av.Packet) -> bool:
        """FFmpeg also marks whole packets as corrupt: at a joint, and at the end of a WAV written to a pipe."""
        if not packet.is_corrupt or format_name(self._container) == "wav":
            return False
        return not self._is_joint(self._start(packet))

    def _is_joint(self, time: float) -> bool:
        """Whether two recordings were joined at about this time."""
        return any(abs(time - restart) < _JOINT_SECONDS for restart in self._restart_times)

    def _check_end(self) -> None:
        """An index, or FLAC's count of samples, proves that the end is lost. Other headers are only a hint."""
        stream = self._stream
        if stream.duration and (stream.frames or format_name(self._container) == "flac"):
            stated = float(stream.duration * stream.time_base)
            allowed = _MAX_MISSING_END_AFTER_DAMAGE_SECONDS if self._ends_in_damage else _MAX_MISSING_END_SECONDS
            if self._end < stated - allowed:
                how_much = f"it ends after {self._end:.1f} of {stated:.1f} s"
                raise UserError(f"{self._file.name} is cut off: {how_much}; copy it again")
        timeline = self._file.timeline
        if timeline and timeline.seconds_missing > _MAX_MISSING_END_SECONDS:
            self._file.lost_end = timeline.seconds
        elif format_name(self._container) == "wav" and self._file.is_shorter_than_riff_size():
            self._file.lost_end = self._end

    def _start(self, packet_or_frame: Any) -> float:
        """What has no timestamp follows the latest frame."""
        if packet_or_frame is None or packet_or_frame.pts is None or not self._has_true_timestamps:
            return self._end
        return self._seconds(packet_or_frame.pts)

    def _seconds(self, timestamp: int) -> float:
        time_base = self._stream.time_base
        return timestamp * time_base.numerator / time_base.denominator - self._origin

    def _duration(self, frame: Any) -> float:
        if self._stream.type == "audio":
            return frame.samples / frame.sample_rate
        return float(frame.duration * self._stream.time_base or 1 / (self._stream.guessed_rate or FRAME_RATE))
