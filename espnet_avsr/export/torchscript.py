"""TorchScript in the layout of the published Kazakh-Russian models."""

import io
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from espnet_avsr.export.source import Source
from espnet_avsr.io.files import write_lines
from espnet_avsr.media.clip import Clip
from espnet_avsr.search.options import WordLm
from espnet_avsr.store.folder import NGRAM
from espnet_avsr.store.published import MODEL, TOKENS
from espnet_avsr.store.torchscript import load_script
from espnet_avsr.text.tokens import SPACE, UNKNOWN, letters_of

_TOLERANCE = 0.002
_SYMBOLS = {UNKNOWN: "[UNK]", SPACE: "|"}


def export_torchscript(source: Source, folder: Path) -> float:
    """The blank goes last, `|` stands between words, and other tags than [UNK] become `_`."""
    model = source.acoustic
    order = [*(number for number in range(len(model.tokens)) if number != model.blank), model.blank]
    symbols = [
        _SYMBOLS.get(t, letters_of(t).replace(" ", "|" if "▁" in t else "_"))
        for t in (model.tokens[n] for n in order[:-1])
    ]
    asr = folder / "asr" / model.info.lang
    write_lines(asr / TOKENS, (f"{symbol}\t{number}" for number, symbol in enumerate(symbols)))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = torch.from_numpy(source.example(1.61).sound)[None]
        traced = torch.jit.trace(_Reordered(source.path, order), example, check_trace=False)
        torch.jit.save(traced, whole := io.BytesIO())
    with zipfile.ZipFile(whole) as saved, zipfile.ZipFile(asr / MODEL, "w") as kept:
        for name in saved.namelist():
            if not name.endswith(".debug_pkl"):  # stack traces, with the paths of this machine
                kept.writestr(name, saved.read(name))
    if (
        source.folder
        and not model.split
        and len([f for f in WordLm.in_folder(source.folder / NGRAM).files if f.exists()]) == 2
    ):
        source.copy(NGRAM, folder / "lm" / model.info.lang)
    script = load_script(asr / MODEL)

    @torch.no_grad()
    def log_probs(clips: Sequence[Clip]) -> list[np.ndarray]:
        with torch.jit.optimized_execution(False):
            return [script(torch.from_numpy(clip.sound)[None])[0][0].numpy()[:, np.argsort(order)] for clip in clips]

    return source.check(log_probs, _TOLERANCE)


class _Reordered(nn.Module):
    def __init__(self, path: nn.Module, order: list[int]) -> None:
        super().__init__()
        self.path, self.order = path, nn.Buffer(torch.tensor(order))

    def forward(self, speech: Tensor) -> tuple[Tensor]:
        return (self.path(speech).index_select(2, self.order),)
