"""Saying in which settings some runs differ, briefly enough for a cell of a table."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

type Settings = Mapping[str, Any]  # nested, like a config


@dataclass(frozen=True)
class Differences:
    """Each item reads "key: value". A value that most of the runs share is listed once, in `usual`."""

    by_run: list[list[str]]
    usual: list[str]


def find_differences(runs: Sequence[Settings]) -> Differences:
    differences = Differences(by_run=[[] for _ in runs], usual=[])
    for key, values in _varying_keys(dict(enumerate(runs)), prefix=""):
        commonest, count = Counter(values.values()).most_common(1)[0]
        most_share_it = count > len(runs) / 2
        if most_share_it:
            differences.usual.append(f"{key}: {commonest}")
        for run, value in values.items():
            if not (most_share_it and value == commonest):
                differences.by_run[run].append(f"{key}: {value}")
    return differences


def _varying_keys(runs: Mapping[int, Settings], prefix: str) -> Iterator[tuple[str, dict[int, str]]]:
    """Each dotted key whose value varies, with every run's value as text.

    A block that some runs lack, such as the video branch, counts as one difference. Its keys are compared only among
    the runs that have it.
    """
    for key in dict.fromkeys(key for settings in runs.values() for key in settings):
        values = {run: settings.get(key) for run, settings in runs.items()}
        texts = {run: _as_text(value) for run, value in values.items()}
        if len(set(texts.values())) > 1:
            yield f"{prefix}{key}", texts
        blocks = {run: value for run, value in values.items() if isinstance(value, Mapping)}
        yield from _varying_keys(blocks, prefix=f"{prefix}{key}.")


def _as_text(value: object) -> str:
    if value is None:
        return "not set"
    if isinstance(value, Mapping):
        return "present"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
