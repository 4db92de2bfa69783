"""A token classifier over sliding windows of running text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from espnet_avsr.io.errors import UserError
from espnet_avsr.nn.pretrained import load_pretrained
from espnet_avsr.punctuation.labels import LABELS, as_sentences, written
from espnet_avsr.runtime.device import device_for, gains_from_bf16

_WINDOW, _MARGIN = 126, 24  # subwords; those in a margin are another window's to label
_LONGEST_WORD, _BATCH = 12, 16
_KIND = "AutoModelForTokenClassification"


@dataclass(frozen=True)
class Window:
    """`places` are where the words `words` of the text end in `ids`. A word's last subword holds its suffix."""

    ids: list[int]
    places: list[int]
    words: list[int]


class Punctuator:
    def __init__(self, net: Any, name: str) -> None:
        from transformers import AutoTokenizer

        self.device = device_for(None)
        self.net, self.tokenizer = net.to(self.device), AutoTokenizer.from_pretrained(name, trust_remote_code=False)

    @classmethod
    def load(cls, model: str | Path) -> "Punctuator":
        net = load_pretrained(str(model), _KIND, fix := "give a folder that 'espnet-avsr punctuate train' has made")
        if list(net.config.id2label.values()) != LABELS:
            raise UserError(f"{model} is not a punctuation model: {fix}")
        return cls(net.eval(), str(model))

    @classmethod
    def untrained(cls, encoder: str) -> "Punctuator":
        labels: dict[str, Any] = {
            "id2label": dict(enumerate(LABELS)),
            "label2id": {label: n for n, label in enumerate(LABELS)},
        }
        return cls(load_pretrained(encoder, _KIND, "give another --encoder", new="classifier", **labels), encoder)

    def punctuate(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        """The words of each text, with capitals and marks."""
        labels = self.labels([[word.lower().strip(".,?!") for word in words] for words in texts])
        return [list(map(written, words, own)) for words, own in zip(texts, labels, strict=True)]

    @torch.inference_mode()
    def labels(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        found = [[LABELS[0]] * len(words) for words in texts]
        windows = [(number, window) for number, words in enumerate(texts) for window in self.windows(words, _MARGIN)]
        for batch in batched(sorted(windows, key=lambda pair: len(pair[1].ids)), _BATCH):
            best = iter(self.logits([window for _, window in batch]).argmax(1).tolist())
            for number, window in batch:
                for word in window.words:
                    found[number][word] = LABELS[next(best)]
        return [as_sentences(own) for own in found]

    def windows(self, words: Sequence[str], margin: int) -> Iterator[Window]:
        tokenizer, ids, owner = self.tokenizer, list[int](), dict[int, int]()
        pieces = tokenizer(list(words), add_special_tokens=False, split_special_tokens=True).input_ids if words else []
        for number, own in enumerate(pieces):
            ids += own[-_LONGEST_WORD:] or [tokenizer.unk_token_id]
            owner[len(ids) - 1] = number
        done = 0
        while done < len(ids):
            start = max(0, done - margin)
            stop = len(ids) if start + _WINDOW >= len(ids) else start + _WINDOW - margin
            ends = [place for place in range(done, stop) if place in owner]
            inside = [tokenizer.cls_token_id, *ids[start : start + _WINDOW], tokenizer.sep_token_id]
            yield Window(inside, [place - start + 1 for place in ends], [owner[place] for place in ends])
            done = stop

    def logits(self, windows: Sequence[Window]) -> Tensor:
        """(words, labels), for the windows' words in turn."""
        batch = self.tokenizer.pad({"input_ids": [window.ids for window in windows]}, return_tensors="pt")
        with torch.autocast(self.device.type, torch.bfloat16, enabled=gains_from_bf16(self.device)):
            logits = self.net(**batch.to(self.device)).logits
        return torch.cat([row[window.places] for row, window in zip(logits, windows, strict=True)]).float()
