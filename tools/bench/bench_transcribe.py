"""The speed and memory of `transcribe` with the default GRID model on 720p video: 3 seconds, and an hour."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import av
import numpy as np
from bench_crops import enlarged
from bench_setup import Row, command, cost_of, data_folder, sized, timed

from espnet_avsr import Recognizer
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import SAMPLE_RATE

_API = "import sys, espnet_avsr; espnet_avsr.Recognizer.load(sys.argv[1]).transcribe(sys.argv[2])"
_CLIPS = 10
_SECONDS = 3  # of a GRID clip
_HOUR_SECONDS = 3600


def measure(scratch: Path) -> Iterator[Row]:
    model = data_folder() / "models" / "grid_0.2.zip"
    clips = sorted((data_folder() / "grid" / "s1").glob("s*.mp4"))[::9][: sized(_CLIPS)]
    parts = [
        (enlarged(clip, scratch / f"{number}.mp4", 720), read_sound(str(clip))) for number, clip in enumerate(clips)
    ]
    short = _in_turn(parts, 1, scratch / "short.mp4")
    seconds = median(command("transcribe", short, "--model", model).cpu_seconds for _ in range(3))
    yield Row("3 s, by command", f"{seconds:.1f} CPU seconds")
    recognizer = Recognizer.load(model)
    seconds = median(timed(lambda: recognizer.transcribe(short))[0] for _ in range(5))
    yield Row("3 s, by a loaded `Recognizer`", f"{seconds:.2f} s")

    count = sized(_HOUR_SECONDS // _SECONDS)
    long = _in_turn(parts, count, scratch / "long.mp4")
    costs = {
        "command, in every format": command("transcribe", long, "--model", model, "--format", "all", "--out", scratch),
        "`Recognizer`, loading included": cost_of(sys.executable, "-c", _API, model, long),
    }
    for name, cost in costs.items():
        speed = count * _SECONDS / cost.seconds
        measured = f"{cost.seconds:.0f} s: {speed:.1f}× real time, in {cost.megabytes:,.0f} MB"
        yield Row(f"{count * _SECONDS} s, by {name}", measured, "10×, 2 GB", speed >= 10 and cost.megabytes < 2000)
    yield Row("… words in it", f"{len((scratch / 'long.txt').read_text().split()):,} of {6 * count:,}")


def _in_turn(parts: list[tuple[Path, np.ndarray]], count: int, out: Path) -> Path:
    """`count` clips one after another, starting over when they run out. The picture is not encoded again."""
    with av.open(str(parts[0][0])) as first, av.open(str(out), "w") as target:
        picture = target.add_stream_from_template(first.streams.video[0])
        voice = target.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")
        for number in range(count):
            video, sound = parts[number % len(parts)]
            with av.open(str(video)) as source:
                for packet in source.demux(video=0):
                    if packet.pts is not None and packet.dts is not None and packet.time_base:
                        shift = round(number * _SECONDS / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, picture
                        target.mux(packet)
            samples = av.AudioFrame.from_ndarray(np.resize(sound, (1, _SECONDS * SAMPLE_RATE)), "fltp", "mono")
            samples.sample_rate, samples.pts = SAMPLE_RATE, number * _SECONDS * SAMPLE_RATE
            target.mux(voice.encode(samples))
        target.mux(voice.encode())
    return out
