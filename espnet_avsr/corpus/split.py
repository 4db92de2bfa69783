"""Dividing a corpus into train, dev and test, and keeping it so as the corpus grows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import read_table

SETS = ("train", "dev", "test")
SET_ASIDE = "none"
_HELD_OUT_SHARE = 0.1


def read_split(file: Path) -> dict[str, str]:
    split = {key: value.lower() for key, value in read_table(file).items()} if file.exists() else {}
    for key, value in split.items():
        if value not in (*SETS, SET_ASIDE):
            raise UserError(f"{shown(file)}: {key} is put in '{value}'; expected train, dev, test or {SET_ASIDE}")
    return split


def extend_split(utterances: Sequence[Utterance], fixed: Mapping[str, str], by: str) -> dict[str, str]:
    """A set for every utterance. Those in `fixed` keep theirs; a held-out set that `fixed` lacks is drawn.

    Other utterances go to train, except that by speaker, those of a held-out speaker are set aside.
    """
    held_out = {u.speaker for u in utterances if fixed.get(u.id) in ("dev", "test")} if by == "speaker" else set()
    held_out -= {u.speaker for u in utterances if fixed.get(u.id) == "train"}
    split = {u.id: fixed.get(u.id, SET_ASIDE if u.speaker in held_out else "train") for u in utterances}
    if wanted := [name for name in ("test", "dev") if name not in split.values()]:
        groups = defaultdict(list)
        for utterance in utterances:
            if split[utterance.id] == "train":
                groups[utterance.speaker if by == "speaker" else utterance.id].append(utterance)
        if len(groups) <= len(wanted):
            fix = "; --split utterance divides each speaker's clips instead" if by == "speaker" else ""
            raise UserError(f"too few {by}s for train, dev and test: {len(groups)} of at least {len(wanted) + 1}{fix}")
        seconds = {group: sum(u.seconds or 0 for u in members) for group, members in groups.items()}
        target = _HELD_OUT_SHARE * sum(u.seconds or 0 for u in utterances)
        for done, name in enumerate(wanted):
            for group in _draw(seconds, target, keep=len(wanted) - done):
                del seconds[group]
                split.update((utterance.id, name) for utterance in groups[group])
    return split


def _draw(seconds: Mapping[str, float], target: float, keep: int) -> list[str]:
    """Groups that add up to about `target`, leaving at least `keep`. Their order is that of their names' hashes."""
    drawn, others, room = list[str](), list[str](), target
    for group in sorted(seconds, key=digest):
        if seconds[group] <= room:
            drawn.append(group)
            room -= seconds[group]
        else:
            others.append(group)
    smallest = min(others, key=seconds.__getitem__, default=None)
    if smallest is not None and (not drawn or seconds[smallest] < 2 * room):
        drawn.append(smallest)
    return drawn[: len(seconds) - keep]
