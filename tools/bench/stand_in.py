"""A release in the layout of the published Kazakh-Russian models, made from a wav2vec2 that can be downloaded."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

SOURCE = "facebook/wav2vec2-base-960h"


class Traced(nn.Module):
    """One tower, or two under one head, with the card's names for them."""

    def __init__(self, towers: list[Any], head: nn.Linear) -> None:
        super().__init__()
        self.names = ["wav2vec2"] if len(towers) == 1 else ["model1", "model2"]
        for name, tower in zip(self.names, towers, strict=True):
            self.add_module(name, tower)
        self.lm_head = head

    def forward(self, samples: Tensor) -> tuple[Tensor]:
        return (self.lm_head(torch.cat([getattr(self, name)(samples)[0] for name in self.names], 2)),)


def write_release(asr: Path, towers: list[Any], head: nn.Linear, symbols: list[str]) -> None:
    asr.mkdir(parents=True)
    (asr / "tokens.lst").write_text("".join(f"{symbol}\t{n}\n" for n, symbol in enumerate(symbols)), encoding="utf-8")
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.jit.save(
            torch.jit.trace(Traced(towers, head).eval(), torch.randn(1, 8000), check_trace=False), asr / "model.pt"
        )


def write_stand_in(root: Path) -> Path:
    """`root/asr/kk`, which in fact recognises English. Its blank moves from first to last."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.Wav2Vec2ForCTC.from_pretrained(SOURCE)
    vocabulary = transformers.AutoTokenizer.from_pretrained(SOURCE).get_vocab()
    renamed = {"<s>": "_", "</s>": "-", "<unk>": "[UNK]"}
    symbols = [renamed.get(symbol, symbol.lower()) for symbol in sorted(vocabulary, key=vocabulary.__getitem__)[1:]]
    model.lm_head.load_state_dict({name: weight.roll(-1, 0) for name, weight in model.lm_head.state_dict().items()})
    write_release(root / "asr" / "kk", [model.wav2vec2], model.lm_head, symbols)
    return root
