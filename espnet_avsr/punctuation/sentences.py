"""Sentences for training a punctuation model, split so that no held-out sentence has a near copy in training."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text
from espnet_avsr.punctuation.labels import LabelledWords, labelled
from espnet_avsr.text.inverse import is_number_word

type SentencesByFile = dict[str, list[LabelledWords]]
type Key = tuple[str, ...]

_BUCKETS = 20  # one goes to dev, one to test, and the others to train
_HELD_OUT_BUCKETS = {0: "dev", 1: "test"}
_NGRAM_WORDS = 5  # two sentences that share so many words in a row are near copies
_MIN_KAZAKH_LETTER_SHARE = 0.01


def read_sentences(files: Sequence[Path]) -> dict[str, SentencesByFile]:
    """The sentences of "train", "dev" and "test". Sentences that differ only in their numbers count once."""
    sentences: dict[Key, tuple[Path, LabelledWords]] = {}
    for file in files:
        for sentence in _read_file(file):
            sentences.setdefault(_key(sentence), (file, sentence))
    set_names = {key: _HELD_OUT_BUCKETS.get(int(digest(key), 16) % _BUCKETS, "train") for key in sentences}
    held_out_ngrams = {ngram for key, name in set_names.items() if name != "train" for ngram in _ngrams(key)}
    split: dict[str, SentencesByFile] = {"train": {}, "dev": {}, "test": {}}
    for key, (file, sentence) in sentences.items():
        if set_names[key] != "train" or held_out_ngrams.isdisjoint(_ngrams(key)):
            split[set_names[key]].setdefault(str(file), []).append(sentence)
    if not all(split.values()):
        raise UserError(f"{len(sentences)} different lines are too few to train on and hold some out: give thousands")
    return split


def _read_file(file: Path) -> list[LabelledWords]:
    text = read_text(file)
    if not re.search(r"[.,?]\s", f"{text}\n") or text.islower():
        raise UserError(f"{file} has no punctuation or no capitals to learn from: give text as it is written")
    is_kazakh = len(re.findall("[әғқңөұүі]", text)) > _MIN_KAZAKH_LETTER_SHARE * len(text)
    return [sentence for line in text.split("\n") if (sentence := labelled(line, "kk" if is_kazakh else "ru"))]


def _key(sentence: LabelledWords) -> Key:
    """Its words without the numbers."""
    words = tuple(word for word, _ in sentence)
    return tuple(word for word in words if not is_number_word(word)) or words


def _ngrams(words: Key) -> Iterator[Key]:
    return (words[start : start + _NGRAM_WORDS] for start in range(len(words) - _NGRAM_WORDS + 1))
