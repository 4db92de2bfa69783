"""Fine-tunes a multilingual encoder to restore punctuation and capitals."""

import json
import random
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, chain, pairwise
from pathlib import Path
from statistics import fmean

import torch

from espnet_avsr.io.files import atomic_folder, write_lines
from espnet_avsr.io.progress import progress
from espnet_avsr.punctuation.labels import LABELS, LOWER, SENTENCE_END_MARKS, case_of
from espnet_avsr.punctuation.punctuator import Punctuator, Window
from espnet_avsr.punctuation.scoring import Report, report_on_test, score
from espnet_avsr.punctuation.sentences import SentencesByFile
from espnet_avsr.runtime.device import within_memory

SCORES_FILE = "scores.json"

_WARMUP_SHARE = 0.06  # of all steps. The learning rate then falls in a straight line to zero
_MAX_GRADIENT_NORM = 1.0
_SENTENCES_PER_TEXT = 60
_MIN_LOWER_CASE_SHARE = 0.9  # of a common word's uses within a sentence

type Example = tuple[Window, list[int]]  # with the label of each of its words


@dataclass(frozen=True)
class TrainingOptions:
    encoder: str
    epochs: int
    batch_size: int  # in windows
    peak_learning_rate: float
    device: str | None = None


def train(split: dict[str, SentencesByFile], out: Path, options: TrainingOptions) -> Report:
    """Saves the epoch that does best on dev, and returns its scores on test. The word embeddings stay frozen."""
    torch.manual_seed(0)
    rng = random.Random(0)
    punctuator = Punctuator.untrained(options.encoder, options.device)
    punctuator.common_words = _common_words(split["train"])
    punctuator.net.get_input_embeddings().requires_grad_(False)
    weights = [weight for weight in punctuator.net.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, options.peak_learning_rate, fused=True)
    best_f1 = -1.0
    report: Report = {}
    for epoch in range(options.epochs):
        batches = list(batched(_examples(punctuator, split["train"], rng), options.batch_size))
        punctuator.net.train()
        for step, batch in enumerate(progress(batches, len(batches), f"epoch {epoch + 1} of {options.epochs}")):
            share_done = (epoch + (step + 0.5) / len(batches)) / options.epochs
            factor = min(share_done / _WARMUP_SHARE, (1 - share_done) / (1 - _WARMUP_SHARE))
            optimizer.param_groups[0]["lr"] = factor * options.peak_learning_rate
            _train_step(punctuator, optimizer, batch)
        punctuator.net.eval()
        dev_scores = score(punctuator.labels, split["dev"])
        summary = "; ".join(f"{name} {each['f1']:.3f}" for name, each in dev_scores.items())
        print(f"  epoch {epoch + 1}/{options.epochs}: dev F1 {summary}", file=sys.stderr)
        mean_f1 = fmean(each["f1"] for each in dev_scores.values() if each["count"])
        if mean_f1 > best_f1:
            best_f1 = mean_f1
            report = report_on_test(punctuator.labels, split["train"], split["test"])
            with atomic_folder(out) as partial:
                punctuator.save(partial)
                write_lines(partial / SCORES_FILE, [json.dumps(report, ensure_ascii=False, indent=2)])
    return report


def _train_step(punctuator: Punctuator, optimizer: torch.optim.Optimizer, batch: Sequence[Example]) -> None:
    with within_memory("lower --batch_size"):
        logits = punctuator.logits([window for window, _ in batch])
        targets = torch.tensor([label for _, labels in batch for label in labels], device=logits.device)
        torch.nn.functional.cross_entropy(logits, targets).backward()
    torch.nn.utils.clip_grad_norm_(punctuator.net.parameters(), _MAX_GRADIENT_NORM)
    optimizer.step()
    optimizer.zero_grad()


def _examples(punctuator: Punctuator, sentences: SentencesByFile, rng: random.Random) -> list[Example]:
    """One epoch's windows. Each file's sentences are joined into running texts, in a new order each time."""
    examples = []
    for file_sentences in sentences.values():
        for group in batched(rng.sample(file_sentences, len(file_sentences)), _SENTENCES_PER_TEXT):
            words, labels = zip(*chain(*group), strict=True)
            for window in punctuator.windows(words, margin=0):
                if window.word_numbers:
                    examples.append((window, [LABELS.index(labels[number]) for number in window.word_numbers]))
    return rng.sample(examples, len(examples))


def _common_words(sentences: SentencesByFile) -> set[str]:
    """The words that are nearly always in lower case when they do not start a sentence."""
    uses: Counter[str] = Counter()
    lower_case_uses: Counter[str] = Counter()
    for sentence in chain(*sentences.values()):
        for (_, previous_label), (word, label) in pairwise(sentence):
            if previous_label[-1] not in SENTENCE_END_MARKS:
                uses[word] += 1
                lower_case_uses[word] += int(case_of(label) == LOWER)
    return {word for word, count in uses.items() if lower_case_uses[word] >= _MIN_LOWER_CASE_SHARE * count}
