"""A model that is to be exported, and the check of an export against it."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.models.contract import Model

CHECKED_SECONDS = (0.3, 1.0, 2.37, 7.9)
TRACED_SECONDS = 1.61  # a length that no check has, and that is no whole number of frames


class Traceable:
    """`graph` is what gets traced. It gives the same log-probabilities as `acoustic`."""

    def __init__(self, model: Model, without: str | None) -> None:
        self.model = model
        self.graph = model.ctc_graph().eval()
        self.acoustic = model.ctc_output()
        self.info = model.info.without(without)

    def example(self, seconds: float) -> Clip:
        """Made-up input: bursts of a gliding buzz, and random crops with gaps in the face."""
        rng = np.random.default_rng(0)
        clip = Clip()
        if self.info.uses_audio:
            time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
            buzz = np.sign(np.sin(2 * np.pi * 140 * time + 40 * np.sin(3 * time))) * np.sin(9 * time) ** 2
            clip = Clip((0.3 * buzz + rng.normal(0, 0.01, len(time))).astype(np.float32))
        if pixels := self.info.pixels:
            shape = (round(seconds * FRAME_RATE), pixels.size, pixels.size, 1 if pixels.grey else 3)
            clip = replace(clip, lips=rng.integers(0, 256, shape, np.uint8), face=np.arange(shape[0]) % 11 != 4)
        return clip

    def check(self, exported: Callable[[Sequence[Clip]], list[np.ndarray]], tolerance: float) -> float:
        """The mean total variation distance per frame between the export and its source, on the worst example."""
        clips = [self.example(seconds) for seconds in CHECKED_SECONDS]
        if self.info.uses_audio and self.info.pixels:
            clips += [Clip(clips[1].sound), replace(clips[1], sound=Clip().sound)]
        worst = 0.0
        for clip in clips:
            expected, found = self.acoustic.log_probs([clip])[0], exported([clip])[0]
            distance = 1.0
            if expected.shape == found.shape:
                distance = float(np.abs(np.exp(expected) - np.exp(found)).sum(1).mean() / 2)
            if not distance <= tolerance:  # NaN fails too
                raise UserError(f"the export differs from its source by {distance:.1%} per frame, and was not kept")
            worst = max(worst, distance)
        return worst

    def copy(self, name: str, target: Path) -> None:
        """Copy a file or folder that came with the model, if it has one of that name."""
        if self.model.folder is None:
            return
        source = self.model.search_file(name) or self.model.folder / name
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*"))
        elif source.is_file():
            shutil.copyfile(source, target)
