"""A model's CTC path as one module with no loop in it, which can be traced."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLE_RATE
from espnet_avsr.models.hybrid import HybridModel
from espnet_avsr.nn.stream import Stream
from espnet_avsr.search.ctc import AcousticModel
from espnet_avsr.store.build import load_model
from espnet_avsr.store.folder import opened
from espnet_avsr.store.loader import kind_of
from espnet_avsr.store.published import PublishedModel
from espnet_avsr.store.stored import acoustic_of, info_of
from espnet_avsr.store.waveform import WaveformCtc

_HOP = SAMPLE_RATE // ENCODER_RATE
CHECKED_SECONDS = (0.3, 1.0, 2.37, 7.9)


@dataclass(frozen=True)
class Source:
    """`path` gives the log-probabilities of `acoustic`. `folder` is a stored model's."""

    path: nn.Module
    acoustic: AcousticModel
    folder: Path | None = None

    def example(self, seconds: float) -> Clip:
        """A gliding buzz in bursts, and moving greys with a gap in the face."""
        rng, time = np.random.default_rng(0), np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        buzz = np.sign(np.sin(2 * np.pi * 140 * time + 40 * np.sin(3 * time))) * np.sin(9 * time) ** 2
        clip, info = Clip((0.3 * buzz + rng.normal(0, 0.01, len(time))).astype(np.float32)), self.acoustic.info
        if pixels := info.pixels:
            shape = (round(seconds * FRAME_RATE), pixels.size, pixels.size, 1 if pixels.grey else 3)
            clip = replace(clip, lips=rng.integers(0, 256, shape, np.uint8), face=np.arange(shape[0]) % 11 != 4)
        return clip if info.uses_audio else replace(clip, sound=Clip().sound)

    def check(self, exported: Callable[[Sequence[Clip]], list[np.ndarray]], tolerance: float) -> float:
        """Returns the share of probability that the export puts elsewhere in a mean frame, at the worst length."""
        clips = [self.example(seconds) for seconds in CHECKED_SECONDS]
        if self.acoustic.info.uses_audio and self.acoustic.info.pixels:
            clips += [Clip(clips[1].sound), replace(clips[1], sound=Clip().sound)]
        worst = 0.0
        for clip in clips:
            (ours,), (theirs,) = self.acoustic.log_probs([clip]), exported([clip])
            moved = np.abs(np.exp(ours) - np.exp(theirs)).sum(1).mean() / 2 if ours.shape == theirs.shape else 1.0
            if not moved <= tolerance:
                raise UserError(
                    f"the export differs from its source ({moved:.1%} of the probability), and was not kept"
                )
            worst = max(worst, float(moved))
        return worst

    def copy(self, name: str, target: Path) -> None:
        """A file or folder of the stored model, if it has one of that name."""
        if self.folder and (self.folder / name).is_dir():
            shutil.copytree(self.folder / name, target, ignore=shutil.ignore_patterns(".*"))
        elif self.folder and (self.folder / name).is_file():
            shutil.copyfile(self.folder / name, target)


@contextmanager
def source_of(model: str, lang: str | None, without: str | None) -> Iterator[Source]:
    kind, cpu = kind_of(model, lang), torch.device("cpu")
    if isinstance(kind, PublishedModel) or kind == "ctc":
        own = (
            WaveformCtc.of_release(kind)
            if isinstance(kind, PublishedModel)
            else WaveformCtc.of_transformers(model, lang or "kk")
        )
        yield Source(_FromSamples(own.net).eval(), own.acoustic("fp32", cpu))
        return
    if kind == "onnx":
        raise UserError(f"{model} is an export already: give the model that it was made from")
    with opened(Path(model).expanduser()) as folder:
        loaded, config = load_model(folder) if kind == "stored" else (None, {})
        if not isinstance(loaded, HybridModel):
            raise UserError(f"{model} is a Whisper model, which has no CTC path to export")
        yield Source(
            _Ours(loaded).eval(), acoustic_of(loaded, info_of(loaded, config).without(without), folder), folder
        )


class _FromSamples(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, speech: Tensor) -> Tensor:
        return self.net(speech)[0].log_softmax(2)


class _Ours(nn.Module):
    """Takes what `graph_inputs` gives. Sound that is all zeros is absent."""

    def __init__(self, model: HybridModel) -> None:
        super().__init__()
        self.frontend, self.encoder, self.head = model.frontend, model.encoder, model.ctc.ctc_lo

    def forward(self, speech: Tensor | None = None, video: Tensor | None = None, face: Tensor | None = None) -> Tensor:
        streams, steps = {}, []
        if speech is not None:
            heard = (speech != 0).any(1, keepdim=True).expand_as(speech)
            streams["audio"] = self.frontend.encode_audio(Stream(speech, heard, SAMPLE_RATE))
            steps.append((speech.shape[1] + _HOP - 1) // _HOP)
        if video is not None and face is not None:
            streams["video"] = self.frontend.video(Stream(video, face, FRAME_RATE))
            steps.append(video.shape[1] * (ENCODER_RATE // FRAME_RATE))
        nothing = next(iter(streams.values())).values[:, :1, :1] * 0
        for name, size in self.frontend.output_size().items():
            streams[name] = streams.pop(name, None) or Stream(
                nothing.expand(-1, -1, size), nothing[:, 0] > 0, FRAME_RATE
            )
        return self.head(self.encoder(streams, torch.sym_max(*steps) if steps[1:] else steps[0])).log_softmax(2)
