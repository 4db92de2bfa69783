"""An ONNX export as a model."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.models.contract import Model
from espnet_avsr.text.tokens import BPE_FILE, Tokenizer

if TYPE_CHECKING:
    import numpy as np

    from espnet_avsr.media.clip import Clip
    from espnet_avsr.search.ctc import AcousticModel
    from espnet_avsr.search.interface import ModelInfo

VERSION = 1
GRAPH = "model.onnx"
DESCRIPTION = "export.json"
_MIN_SAMPLES = 1600  # that a graph takes
_MIN_FRAMES = 3


class OnnxExport(Model):
    folder: Path

    def __init__(self, folder: Path) -> None:
        self.name, self.folder = shown(folder), folder
        try:
            self._description: dict[str, Any] = json.loads(read_text(folder / DESCRIPTION))
            is_newer = self._description["format_version"] > VERSION
        except (ValueError, LookupError, TypeError):
            raise self._damaged() from None
        if is_newer:
            raise UserError(f"{self.name} was exported by a later release: upgrade espnet-avsr")

    @staticmethod
    def find_folder(path: Path) -> Path | None:
        """The folder of an export that is given as that folder, as its graph, or as a Triton repository."""
        places = [path.parent] if path.name == GRAPH else [path, path / "1", *sorted(path.glob("*/1"))]
        return next((place for place in places if (place / DESCRIPTION).is_file()), None)

    @cached_property
    def info(self) -> "ModelInfo":
        from espnet_avsr.media.crop_file import Pixels
        from espnet_avsr.search.interface import ModelInfo

        try:
            fields = dict(self._description["profile"])
            pixels = fields.pop("pixels")
            return ModelInfo(uses_audio=fields.pop("hears"), pixels=pixels and Pixels(**pixels), **fields)
        except (LookupError, TypeError):
            raise self._damaged() from None

    @property
    def streams(self) -> list[str]:
        return [stream for stream, used in (("audio", self.info.uses_audio), ("video", self.info.pixels)) if used]

    @property
    def roi_size(self) -> int | None:
        return self.info.roi_size if self.info.pixels else None

    @property
    def crop_scale(self) -> float:
        return self.info.crop_scale

    def ctc_output(self, device: str | None = "cpu", precision: str = "fp32") -> "AcousticModel":
        import onnxruntime

        from espnet_avsr.search.ctc import AcousticModel

        info = self.info
        try:
            session = onnxruntime.InferenceSession(self.folder / GRAPH, providers=["CPUExecutionProvider"])
            tokens, blank = self._description["tokens"], self._description["blank"]
        except Exception:  # onnxruntime's errors share no base class
            raise self._damaged() from None

        def log_probs(clips: Sequence["Clip"]) -> list["np.ndarray"]:
            return [session.run(None, graph_inputs(clip, info))[0][0] for clip in clips]

        split = Tokenizer(self.folder).split if (self.folder / BPE_FILE).exists() else None
        return AcousticModel(info, tokens, blank, log_probs, split)

    def ctc_graph(self) -> Any:
        raise UserError(f"{self.name} is an export already: give the model that it was made from")

    def _damaged(self) -> UserError:
        return UserError(f"{self.name} is damaged: export the model again")


def write_description(folder: Path, info: "ModelInfo", tokens: Sequence[str], blank: int) -> None:
    profile = asdict(info)
    profile["hears"] = profile.pop("uses_audio")
    description = {"format_version": VERSION, "profile": profile, "tokens": list(tokens), "blank": blank}
    write_lines(folder / DESCRIPTION, [json.dumps(description, ensure_ascii=False, indent=2)])


def graph_inputs(clip: "Clip", info: "ModelInfo") -> dict[str, "np.ndarray"]:
    """The graph's inputs for one clip. A stream that is absent becomes zeros, which the graph masks."""
    import numpy as np

    inputs = {}
    if info.uses_audio:
        samples = max(len(clip.sound) or len(clip.face) * SAMPLE_RATE // FRAME_RATE, _MIN_SAMPLES)
        inputs["speech"] = np.pad(clip.sound, (0, samples - len(clip.sound)))[None]
    if pixels := info.pixels:
        frames = max(len(clip.face), _MIN_FRAMES)
        inputs["video"] = np.zeros((1, frames, pixels.size, pixels.size, 1 if pixels.grey else 3), np.uint8)
        inputs["face"] = np.pad(clip.face, (0, frames - len(clip.face)))[None]
        if len(clip.lips):
            inputs["video"][0, : len(clip.lips)] = clip.lips
    return inputs
