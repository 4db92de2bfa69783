"""TorchScript in the layout of the published Kazakh-Russian models."""

import io
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from espnet_avsr.export.traceable import TRACED_SECONDS, Traceable
from espnet_avsr.io.files import write_lines
from espnet_avsr.media.clip import Clip
from espnet_avsr.models.contract import NGRAM
from espnet_avsr.models.published import MODEL, TOKENS
from espnet_avsr.nn.torchscript import load_script
from espnet_avsr.text.tokens import SPACE, UNKNOWN, letters_of

_TOLERANCE = 0.002  # of the mean total variation distance per frame


def export_torchscript(source: Traceable, folder: Path) -> float:
    """Returns how far the export is from its source."""
    tokens, blank = source.acoustic.tokens, source.acoustic.blank
    order = [*(number for number in range(len(tokens)) if number != blank), blank]
    asr = folder / "asr" / source.info.lang
    write_lines(asr / TOKENS, (f"{_symbol(tokens[old])}\t{new}" for new, old in enumerate(order[:-1])))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = torch.from_numpy(source.example(TRACED_SECONDS).sound)[None]
        traced = torch.jit.trace(_Reordered(source.graph, order), example, check_trace=False)
        _follow_input_device(traced)
        _save_without_paths(traced, asr / MODEL)
    word_lm = source.model.word_lm() if source.model.folder else None
    if word_lm and word_lm.lexicon and not source.acoustic.split:
        source.copy(NGRAM, folder / "lm" / source.info.lang)
    script = load_script(asr / MODEL)

    @torch.no_grad()
    def log_probs(clips: Sequence[Clip]) -> list[np.ndarray]:
        with torch.jit.optimized_execution(False):
            return [script(torch.from_numpy(clip.sound)[None])[0][0].numpy()[:, np.argsort(order)] for clip in clips]

    return source.check(log_probs, _TOLERANCE)


def _symbol(token: str) -> str:
    """In the published token lists `|` stands between words, and `_` for any tag but [UNK]."""
    if token == UNKNOWN:
        return "[UNK]"
    is_word_boundary = token == SPACE or "▁" in token
    return letters_of(token).replace(" ", "|" if is_word_boundary else "_")


def _follow_input_device(traced: Any) -> None:
    """Tracing records the CPU as the device of each tensor that the code creates. Use the input's device in its place.

    torch has no public way to edit a traced graph.
    """
    for module in traced.modules():
        for method in module._c._method_names():
            graph = module._c._get_method(method).graph
            tensor = next((each for each in graph.inputs() if each.type().kind() == "TensorType"), None)
            outputs = [node.output() for node in graph.findAllNodes("prim::Constant")]
            constants = [output for output in outputs if output.type().kind() == "DeviceObjType"]
            if tensor is not None and constants:
                device = graph.prependNode(graph.create("prim::device", [tensor])).output()
                device.setType(constants[0].type())
                for constant in constants:
                    constant.replaceAllUsesWith(device)
                    constant.node().destroy()


def _save_without_paths(traced: Any, file: Path) -> None:
    """The debug files of a script hold stack traces, with the paths of this machine."""
    whole = io.BytesIO()
    torch.jit.save(traced, whole)
    with zipfile.ZipFile(whole) as saved, zipfile.ZipFile(file, "w") as kept:
        for name in saved.namelist():
            if not name.endswith(".debug_pkl"):
                kept.writestr(name, saved.read(name))


class _Reordered(nn.Module):
    """Puts the classes in the published order, with the blank last, and returns a tuple as those models do."""

    def __init__(self, graph: nn.Module, order: list[int]) -> None:
        super().__init__()
        self.path = graph
        self.order = nn.Buffer(torch.tensor(order))

    def forward(self, speech: Tensor) -> tuple[Tensor]:
        return (self.path(speech).index_select(2, self.order),)
