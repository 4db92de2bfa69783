"""F1 of a punctuation model, beside a trivial baseline."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from espnet_avsr.punctuation.labels import CAPITALISED, LOWER, MARKS, UPPER, as_sentences
from espnet_avsr.punctuation.sentences import SentencesByFile

type Labeller = Callable[[Sequence[Sequence[str]]], list[list[str]]]
type Scores = dict[str, dict[str, float]]  # "count" and "f1" for each mark, and for capitals
type Report = dict[str, dict[str, Scores]]  # "model" and "baseline" for all files, and for each one

# The characters of a label that show each thing that is scored.
_SCORED = {name: {mark} for mark, name in MARKS.items()} | {"capital": {CAPITALISED, UPPER}}


def score(labeller: Labeller, sentences: SentencesByFile) -> Scores:
    """Each file's sentences are shuffled and joined into one running text."""
    texts = [list(chain(*random.Random(0).sample(own, len(own)))) for own in sentences.values()]
    references = [label for text in texts for _, label in text]
    predictions = list(chain(*labeller([[word for word, _ in text] for text in texts])))
    scores = {}
    for name, characters in _SCORED.items():
        wanted = {number for number, label in enumerate(references) if characters.intersection(label)}
        found = {number for number, label in enumerate(predictions) if characters.intersection(label)}
        scores[name] = {"count": len(wanted), "f1": 2 * len(wanted & found) / max(1, len(wanted) + len(found))}
    return scores


def report_on_test(labeller: Labeller, train: SentencesByFile, test: SentencesByFile) -> Report:
    parts = {"all": test}
    if len(test) > 1:
        parts |= {Path(file).name: {file: sentences} for file, sentences in test.items()}
    baseline = _most_frequent_label(train)
    return {name: {"model": score(labeller, part), "baseline": score(baseline, part)} for name, part in parts.items()}


def _most_frequent_label(train: SentencesByFile) -> Labeller:
    """The baseline: each word gets the label that it most often has in training."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for sentence in chain(*train.values()):
        for word, label in sentence:
            counts[word][label] += 1
    best = {word: labels.most_common(1)[0][0] for word, labels in counts.items()}
    return lambda texts: [as_sentences([best.get(word, LOWER) for word in words]) for words in texts]
