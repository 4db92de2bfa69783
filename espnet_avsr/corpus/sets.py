"""The names of train, dev and test sets, as people give them to folders, tables and data dirs."""

import re
from functools import lru_cache

SETS = ("train", "dev", "test")
SET_ASIDE = "none"  # in a split file: the utterance is in no set
UNLISTED = "unlisted"  # a clip of a published corpus that is in none of its official sets

# A name such as train_dev is held out, so train comes last.
_WORDS = {
    "test": {"test", "testing", "eval", "evaluation", "heldout", "holdout", "тест", "тестовая", "сынақ"},
    "dev": {"dev", "devel", "development", "val", "valid", "validation", "валидация"},
    "train": {"train", "training", "trainval", "pretrain", "обучение", "обучающая", "оқыту"},
}
_FILLER_WORDS = {"set", "data", "выборка"}


@lru_cache(1024)
def set_kind(name: str) -> str | None:
    """Gives train, dev or test for a name such as `Test-clean`, `test2` or `noisy_test`; None for any other name."""
    words = _words(name)
    return next((kind for kind, known in _WORDS.items() if known.intersection(words)), None)


def is_held_out(name: str | None) -> bool:
    return name is not None and set_kind(name) in ("dev", "test")


def is_plain_set_name(name: str) -> bool:
    """Whether the name says which kind of set it is and no more, as `Valid` and `test_set` do."""
    return set_kind(name) is not None and len(_words(name)) == 1


def set_name(name: str) -> str | None:
    """The name of the data dir for a set that the corpus calls `name`. Each variant of dev and test has its own."""
    kind = set_kind(name)
    if kind is None or kind == "train" or is_plain_set_name(name):
        return kind
    return re.sub(r"[^\w-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    spaced = re.sub(r"(held|hold)[\W_]out", r"\1out", spaced)
    spaced = re.sub(r"(train|dev|val|test|eval)set", r"\1", spaced)
    return [word for word in re.findall(r"[^\W\d_]+|\d+", spaced) if word not in _FILLER_WORDS]
