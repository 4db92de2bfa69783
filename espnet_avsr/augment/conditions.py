"""Test sets made from another by a corruption that their name spells, such as `test_babble_0dB`."""

import re
from dataclasses import dataclass

from espnet_avsr.io.errors import UserError

# The unit of each kind's level, and its range.
_LEVELS = {
    **dict.fromkeys(["babble", "noise", "overlap"], ("dB", -30, 60)),
    "room": ("s", 0.2, 1.2),
    **dict.fromkeys(["covered", "lost"], ("", 1, 100)),
}
_LAST = re.compile(rf"(.+)_(?:({'|'.join(_LEVELS)})_([+-]?\d+(?:\.\d+)?)(?:db|s|pct)?|(reverb|telephone))", re.I)
EXAMPLES = "babble_0dB, noise_5dB, overlap_5dB, reverb, room_0.6s, telephone, covered_50 or lost_30"


@dataclass(frozen=True)
class Condition:
    kind: str
    level: float = 0.0


def parse_set(name: str) -> tuple[str, tuple[Condition, ...]]:
    """The set that `name` is made from, and what is done to it, in order."""
    conditions: list[Condition] = []
    while found := _LAST.fullmatch(name):
        name, condition = found[1], Condition((found[2] or found[4]).lower(), float(found[3] or 0))
        unit, lowest, highest = _LEVELS.get(condition.kind, ("", 0, 0))
        if not lowest <= condition.level <= highest:
            raise UserError(f"the set {found[0]}: {condition.kind} takes {lowest} to {highest} {unit or 'percent'}")
        conditions.insert(0, condition)
    return name, tuple(conditions)
