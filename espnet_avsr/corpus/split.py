"""Dividing a corpus into train, dev and test, and keeping that split as the corpus changes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from espnet_avsr.corpus.sets import SET_ASIDE, SETS, is_held_out, set_kind
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import read_table

type Split = Mapping[str, str]  # from an utterance's id to its set

_HELD_OUT_SHARE = 0.1  # of the duration, for each of dev and test


def read_split(file: Path) -> dict[str, str]:
    split = {key: value.lower() for key, value in read_table(file).items()} if file.exists() else {}
    for key, value in split.items():
        if value not in (*SETS, SET_ASIDE):
            raise UserError(f"{shown(file)}: {key} is put in '{value}'; expected train, dev, test or {SET_ASIDE}")
    return split


def still_valid(
    recorded: Split, utterances: Sequence[Utterance], own_sets: Split, earlier_own_sets: Split, by: str
) -> dict[str, str]:
    """The lines of a split file that the corpus's own split has not overruled.

    `own_sets` is what the corpus's folders or tables say now, and `earlier_own_sets` what they said last time.
    """
    moved = {key for key, name in own_sets.items() if name != earlier_own_sets.get(key)}
    own_kinds = set(map(set_kind, own_sets.values()))
    new_kinds = own_kinds - set(map(set_kind, earlier_own_sets.values()))
    moved_speakers = {u.speaker for u in utterances if u.id in moved and is_held_out(own_sets[u.id])}
    valid = dict(recorded)
    for utterance in utterances:
        line, own = recorded.get(utterance.id), own_sets.get(utterance.id)
        if is_held_out(own):
            overruled = utterance.id in moved or line == "train"
        elif own == "train":  # a set that we drew gives way to one that the corpus now has
            overruled = line in new_kinds or (utterance.id in moved and line in own_kinds)
        else:  # the clips that a newly held-out speaker has left behind
            overruled = by == "speaker" and line == "train" and utterance.speaker in moved_speakers
        if overruled:
            valid.pop(utterance.id, None)
    return valid


def extend_split(utterances: Sequence[Utterance], fixed: Split, by: str) -> dict[str, str]:
    """A set for every utterance. Those in `fixed` keep theirs, and a dev or test set that `fixed` lacks is drawn.

    Other utterances go to train, except that by speaker, those of a held-out speaker are set aside.
    An utterance with a machine-made transcript is set aside wherever it would be held out.
    """
    held_out_speakers = set()
    if by == "speaker":
        held_out_speakers = {u.speaker for u in utterances if is_held_out(fixed.get(u.id))}
        held_out_speakers -= {u.speaker for u in utterances if fixed.get(u.id) == "train"}
    split = {u.id: fixed.get(u.id, SET_ASIDE if u.speaker in held_out_speakers else "train") for u in utterances}
    present = {set_kind(split[u.id]) for u in utterances if not u.machine_made}
    missing = [name for name in ("test", "dev") if name not in present]
    if missing and (training := [u for u in utterances if split[u.id] == "train"]):
        target_seconds = _HELD_OUT_SHARE * sum(u.seconds or 0 for u in utterances if not u.machine_made)
        split |= _draw_sets(missing, training, target_seconds, by)
    return split | {u.id: SET_ASIDE for u in utterances if u.machine_made and is_held_out(split[u.id])}


def _draw_sets(names: list[str], training: list[Utterance], target_seconds: float, by: str) -> dict[str, str]:
    groups = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)  # of the groups that can be held out
    for utterance in training:
        group = utterance.speaker if by == "speaker" else utterance.id
        groups[group].append(utterance)
        if not utterance.machine_made:
            seconds[group] += utterance.seconds or 0
    kept_for_train = 0 if len(groups) > len(seconds) else 1
    if len(seconds) < len(names) + kept_for_train:
        raise _too_few(len(seconds), len(names) + kept_for_train, training, by)
    drawn: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        for group in _draw(seconds, target_seconds, keep=len(names) - number + kept_for_train):
            del seconds[group]
            drawn |= {utterance.id: name for utterance in groups[group]}
    return drawn


def _too_few(found: int, needed: int, training: list[Utterance], by: str) -> UserError:
    fix = "; --split utterance divides each speaker's clips instead" if by == "speaker" else ""
    if any(utterance.machine_made for utterance in training):
        return UserError(
            f"dev and test cannot use machine-made transcripts, and {found} of at least {needed} {by}s have any other:"
            f" correct some transcripts, or delete the .machine file of those that are right{fix}"
        )
    return UserError(f"too few {by}s for train, dev and test: {found} of at least {needed}{fix}")


def _draw(seconds: Mapping[str, float], target_seconds: float, keep: int) -> list[str]:
    """Groups that add up to about the target, leaving at least `keep`. They are tried in the order of their hashes."""
    drawn = []
    too_long = []
    room = target_seconds
    for group in sorted(seconds, key=digest):
        if seconds[group] <= room:
            drawn.append(group)
            room -= seconds[group]
        else:
            too_long.append(group)
    shortest = min(too_long, key=seconds.__getitem__, default=None)
    if shortest is not None and (not drawn or seconds[shortest] < 2 * room):
        drawn.append(shortest)
    return drawn[: len(seconds) - keep]
