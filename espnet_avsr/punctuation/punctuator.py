"""A token classifier that restores punctuation and capitals, over sliding windows of running text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.nn.pretrained import load_pretrained
from espnet_avsr.punctuation.labels import (
    CAPITALISED,
    LABELS,
    LOWER,
    SENTENCE_END_MARKS,
    as_sentences,
    case_of,
    mark_of,
    with_own_mark,
    written,
)
from espnet_avsr.runtime.device import choose_device, gains_from_bf16
from espnet_avsr.text.capitals import without_stray_capitals

_WINDOW_SUBWORDS = 126  # without the two special tokens
_MARGIN_SUBWORDS = 24  # context at each end of a window, which the neighbouring window labels
_MAX_SUBWORDS_PER_WORD = 12
_BATCH_WINDOWS = 16
_MODEL_CLASS = "AutoModelForTokenClassification"
_COMMON_WORDS_FILE = "common_words.txt"

_IS_CAPITALISED = [case_of(label) == CAPITALISED for label in LABELS]
_ENDS_SENTENCE = [label[-1] in SENTENCE_END_MARKS for label in LABELS]


@dataclass(frozen=True)
class Window:
    """A word is classified at its last subword, which holds its suffix."""

    ids: list[int]
    positions: list[int]  # in `ids`, of each word's last subword
    word_numbers: list[int]  # of the same words, in the whole text


class Punctuator:
    def __init__(self, net: Any, tokenizer_name: str, device: str | None = None) -> None:
        from transformers import AutoTokenizer

        self.device = choose_device(device)
        self.net = net.to(self.device)
        self.tokenizer = AutoTokenizer.from_pretrained(tokenizer_name, trust_remote_code=False)
        self.common_words: set[str] = set()  # words that the training text shows to be no names

    @classmethod
    def load(cls, model: str | Path, device: str | None = None) -> "Punctuator":
        fix = "give a folder that 'espnet-avsr punctuate train' has made"
        net = load_pretrained(str(model), _MODEL_CLASS, fix)
        if list(net.config.id2label.values()) != LABELS:
            raise UserError(f"{model} is not a punctuation model: {fix}")
        punctuator = cls(net.eval(), str(model), device)
        if (file := Path(model, _COMMON_WORDS_FILE)).is_file():
            punctuator.common_words = set(read_text(file).split())
        return punctuator

    @classmethod
    def untrained(cls, encoder: str, device: str | None = None) -> "Punctuator":
        labels: dict[str, Any] = {
            "id2label": dict(enumerate(LABELS)),
            "label2id": {label: number for number, label in enumerate(LABELS)},
        }
        net = load_pretrained(encoder, _MODEL_CLASS, "give another --encoder", new="classifier", **labels)
        return cls(net, encoder, device)

    def save(self, folder: Path) -> None:
        self.net.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        write_lines(folder / _COMMON_WORDS_FILE, sorted(self.common_words))

    def punctuate(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        """The words of each text, with capitals and marks."""
        spoken = [[word.lower().strip(".,?!") for word in words] for words in texts]
        results = []
        for words, plain_words, probabilities in zip(texts, spoken, self._probabilities(spoken), strict=True):
            labels = self._best_labels(plain_words, probabilities, words)
            results.append(without_stray_capitals(list(map(written, words, labels))))
        return results

    def labels(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        """The label of each word of each text. The words are in lower case and have no marks."""
        pairs = zip(texts, self._probabilities(texts), strict=True)
        return [self._best_labels(words, probabilities, words) for words, probabilities in pairs]

    def _best_labels(self, words: Sequence[str], probabilities: Tensor, as_given: Sequence[str]) -> list[str]:
        """The likeliest label of each word, except that only a name keeps its capital after a comma."""
        labels = [
            with_own_mark(word, LABELS[best]) for word, best in zip(as_given, probabilities.argmax(1), strict=True)
        ]
        p_capital = probabilities[:, _IS_CAPITALISED].sum(1).tolist()
        p_sentence_end = probabilities[:, _ENDS_SENTENCE].sum(1).tolist()
        for number in range(1, len(labels)):
            if mark_of(labels[number - 1]) == "," and case_of(labels[number]) == CAPITALISED:
                # P(capital) = P(end) + (1 - P(end)) P(name), so this asks whether P(name) is over a half.
                is_name = p_capital[number] > (1 + p_sentence_end[number - 1]) / 2
                if words[number] in self.common_words or not is_name:
                    labels[number] = LOWER + mark_of(labels[number])
        return as_sentences(labels)

    @torch.inference_mode()
    def _probabilities(self, texts: Sequence[Sequence[str]]) -> list[Tensor]:
        """(words, labels) for each text."""
        results = [torch.zeros(len(words), len(LABELS)) for words in texts]
        windows = [
            (result, window)
            for result, words in zip(results, texts, strict=True)
            for window in self.windows(words, _MARGIN_SUBWORDS)
        ]
        windows.sort(key=lambda pair: len(pair[1].ids))  # less padding
        for batch in batched(windows, _BATCH_WINDOWS):
            probabilities = self.logits([window for _, window in batch]).softmax(1).cpu()
            parts = probabilities.split([len(window.word_numbers) for _, window in batch])
            for (result, window), part in zip(batch, parts, strict=True):
                result[window.word_numbers] = part
        return results

    def windows(self, words: Sequence[str], margin: int) -> Iterator[Window]:
        """Each word is in one window. `margin` subwords of context are added on each side."""
        if not words:
            return
        tokenizer = self.tokenizer
        ids: list[int] = []
        word_ending_at: dict[int, int] = {}
        subwords = tokenizer(list(words), add_special_tokens=False, split_special_tokens=True).input_ids
        for number, word_ids in enumerate(subwords):
            ids += word_ids[-_MAX_SUBWORDS_PER_WORD:] or [tokenizer.unk_token_id]
            word_ending_at[len(ids) - 1] = number
        done = 0
        while done < len(ids):
            start = max(0, done - margin)
            is_last = start + _WINDOW_SUBWORDS >= len(ids)
            stop = len(ids) if is_last else start + _WINDOW_SUBWORDS - margin
            ends = [position for position in range(done, stop) if position in word_ending_at]
            window_ids = [tokenizer.cls_token_id, *ids[start : start + _WINDOW_SUBWORDS], tokenizer.sep_token_id]
            yield Window(window_ids, [end - start + 1 for end in ends], [word_ending_at[end] for end in ends])
            done = stop

    def logits(self, windows: Sequence[Window]) -> Tensor:
        """(words, labels), for the words of all the windows in turn."""
        batch = self.tokenizer.pad({"input_ids": [window.ids for window in windows]}, return_tensors="pt")
        with torch.autocast(self.device.type, torch.bfloat16, enabled=gains_from_bf16(self.device)):
            logits = self.net(**batch.to(self.device)).logits
        return torch.cat([row[window.positions] for row, window in zip(logits, windows, strict=True)]).float()
