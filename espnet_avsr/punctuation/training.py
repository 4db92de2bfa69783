"""Fine-tuning a multilingual encoder to punctuate, and scoring it beside a trivial baseline."""

import json
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import batched, chain
from pathlib import Path
from statistics import fmean

import torch

from espnet_avsr.io.files import atomic_folder, write_lines
from espnet_avsr.io.progress import progress
from espnet_avsr.punctuation.labels import LABELS, MARKS, Labelled, as_sentences
from espnet_avsr.punctuation.punctuator import Punctuator, Window
from espnet_avsr.punctuation.sentences import Texts
from espnet_avsr.runtime.device import within_memory

SCORES = "scores.json"

type Labeller = Callable[[Sequence[Sequence[str]]], list[list[str]]]
type Scores = dict[str, dict[str, float]]  # for each mark: count and f1


def train(split: dict[str, Texts], encoder: str, out: Path, epochs: int, batch_size: int, rate: float) -> dict:
    """Keeps the epoch that does best on dev, and returns its scores on test. Word embeddings stay as they are."""
    torch.manual_seed(0)
    punctuator, rng, best = Punctuator.untrained(encoder), random.Random(0), -1.0
    net = punctuator.net
    net.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW([weight for weight in net.parameters() if weight.requires_grad], rate, fused=True)
    for epoch in range(epochs):
        batches = list(batched(_examples(punctuator, split["train"], rng), batch_size))
        net.train()
        for step, batch in enumerate(progress(batches, len(batches), f"epoch {epoch + 1} of {epochs}")):
            done = (epoch + (step + 0.5) / len(batches)) / epochs
            optimizer.param_groups[0]["lr"] = rate * min(done / 0.06, (1 - done) / 0.94)
            with within_memory("lower --batch_size"):
                logits = punctuator.logits([window for window, _ in batch])
                wanted = torch.tensor([label for _, labels in batch for label in labels], device=logits.device)
                torch.nn.functional.cross_entropy(logits, wanted).backward()
            torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        net.eval()
        dev = score(punctuator.labels, split["dev"])
        print(
            f"  epoch {epoch + 1}/{epochs}: dev F1", *(f"{k} {v['f1']:.3f};" for k, v in dev.items()), file=sys.stderr
        )
        if (mean := fmean(each["f1"] for each in dev.values() if each["count"])) > best:
            best, scores = mean, _test_scores(punctuator, split)
            with atomic_folder(out) as partial:
                net.save_pretrained(partial)
                punctuator.tokenizer.save_pretrained(partial)
                write_lines(partial / SCORES, [json.dumps(scores, ensure_ascii=False, indent=2)])
    return scores


def score(labeller: Labeller, texts: Texts) -> Scores:
    """F1 on each file's sentences, shuffled and joined into running text."""
    running = [_joined(sentences, random.Random(0)) for sentences in texts.values()]
    found = chain.from_iterable(labeller([[word for word, _ in text] for text in running]))
    pairs = list(zip((label for text in running for _, label in text), found, strict=True))
    scores = {}
    for signs, name in {**MARKS, "AU": "capital"}.items():
        counts = Counter((not set(signs).isdisjoint(right), not set(signs).isdisjoint(got)) for right, got in pairs)
        hits, missed, false = counts[True, True], counts[True, False], counts[False, True]
        scores[name] = {"count": hits + missed, "f1": 2 * hits / (2 * hits + missed + false or 1)}
    return scores


def _test_scores(punctuator: Punctuator, split: dict[str, Texts]) -> dict[str, dict[str, Scores]]:
    parts = {"all": split["test"]} | {
        Path(name).name: {name: own} for name, own in split["test"].items() if len(split["test"]) > 1
    }
    labellers = {"model": punctuator.labels, "baseline": _most_usual_label(split["train"])}
    return {name: {kind: score(each, texts) for kind, each in labellers.items()} for name, texts in parts.items()}


def _most_usual_label(texts: Texts) -> Labeller:
    """The baseline: each word gets the label that it most often has in training."""
    seen = defaultdict[str, Counter[str]](Counter)
    for word, label in chain.from_iterable(chain.from_iterable(texts.values())):
        seen[word][label] += 1
    usual = {word: labels.most_common(1)[0][0] for word, labels in seen.items()}
    return lambda running: [as_sentences([usual.get(word, LABELS[0]) for word in words]) for words in running]


def _examples(punctuator: Punctuator, texts: Texts, rng: random.Random) -> list[tuple[Window, list[int]]]:
    """Each file's sentences are joined in a new order each epoch, into texts of sixty."""
    examples = []
    for sentences in texts.values():
        shuffled = rng.sample(sentences, len(sentences))
        for text in (list(chain(*some)) for some in batched(shuffled, 60)):
            for window in punctuator.windows([word for word, _ in text], 0):
                examples += [(window, [LABELS.index(text[word][1]) for word in window.words])] * bool(window.words)
    return rng.sample(examples, len(examples))


def _joined(sentences: Sequence[Labelled], rng: random.Random) -> Labelled:
    return list(chain.from_iterable(rng.sample(sentences, len(sentences))))
