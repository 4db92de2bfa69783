"""Sentences for training a punctuation model, split so that no held-out sentence has a twin in training."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text
from espnet_avsr.punctuation.labels import Labelled, labelled
from espnet_avsr.text.inverse import is_number_word

type Texts = dict[str, list[Labelled]]  # the sentences of each file

_ONE_IN = 20  # sentences goes to dev, and another to test
_RUN = 5  # words in a row that make two sentences twins


def read_sentences(files: Sequence[Path]) -> dict[str, Texts]:
    """By train, dev and test. Twins differ in how they write numbers, so numbers do not count in telling them."""
    sentences: dict[tuple[str, ...], tuple[str, Labelled]] = {}
    for file in files:
        text = read_text(file)
        lang = "kk" if len(re.findall("[әғқңөұүі]", text)) > len(text) / 100 else "ru"
        if not re.search(r"[.,?]\s", f"{text}\n") or text.islower():
            raise UserError(f"{file} has no punctuation or no capitals to learn from: give text as it is written")
        for sentence in filter(None, (labelled(line, lang) for line in text.split("\n"))):
            words = tuple(word for word, _ in sentence)
            sentences.setdefault(
                tuple(word for word in words if not is_number_word(word)) or words, (str(file), sentence)
            )
    sets = {key: {0: "dev", 1: "test"}.get(int(digest(key), 16) % _ONE_IN, "train") for key in sentences}
    held_out = {run for key, name in sets.items() if name != "train" for run in _runs(key)}
    split: dict[str, Texts] = {"train": {}, "dev": {}, "test": {}}
    for key, (file_name, sentence) in sentences.items():
        if sets[key] != "train" or held_out.isdisjoint(_runs(key)):
            split[sets[key]].setdefault(file_name, []).append(sentence)
    if not all(split.values()):
        raise UserError(f"{len(sentences)} different lines are too few to train on and hold some out: give thousands")
    return split


def _runs(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    return (words[start : start + _RUN] for start in range(len(words) - _RUN + 1))
