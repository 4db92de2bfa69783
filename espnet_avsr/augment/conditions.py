"""Kinds and levels of corruption, and the test sets whose names spell them, such as `test_babble_0dB`."""

import re
from dataclasses import dataclass

from espnet_avsr.io.errors import UserError

EXAMPLES = "babble_0dB, noise_5dB, overlap_5dB, reverb, room_0.6s, telephone, covered_50 or lost_30"


@dataclass(frozen=True)
class Condition:
    """A kind of corruption. `level` is an SNR in dB, an RT60 in seconds or a percentage of frames, by the kind."""

    kind: str
    level: float = 0.0


@dataclass(frozen=True)
class _Range:
    lowest: float
    highest: float
    unit: str


_SNR = _Range(-30, 60, "dB")
_SHARE_OF_FRAMES = _Range(1, 100, "percent")
_LEVELS = {
    "babble": _SNR,
    "noise": _SNR,
    "overlap": _SNR,
    "room": _Range(0.2, 1.2, "s"),
    "covered": _SHARE_OF_FRAMES,
    "lost": _SHARE_OF_FRAMES,
}
_WITH_LEVEL = rf"(?P<kind>{'|'.join(_LEVELS)})_(?P<level>[+-]?\d+(?:\.\d+)?)(?:db|s|pct)?"
_LAST_CONDITION = re.compile(rf"(?P<base>.+)_(?:{_WITH_LEVEL}|(?P<plain_kind>reverb|telephone))", re.IGNORECASE)


def parse_set(name: str) -> tuple[str, tuple[Condition, ...]]:
    """The name of the set that `name` is made from, and the conditions that are applied to it, in order."""
    conditions: list[Condition] = []
    while found := _LAST_CONDITION.fullmatch(name):
        condition = Condition((found["kind"] or found["plain_kind"]).lower(), float(found["level"] or 0))
        allowed = _LEVELS.get(condition.kind)
        if allowed and not allowed.lowest <= condition.level <= allowed.highest:
            limits = f"{allowed.lowest} to {allowed.highest} {allowed.unit}"
            raise UserError(f"the set {name}: {condition.kind} takes {limits}")
        conditions.insert(0, condition)
        name = found["base"]
    return name, tuple(conditions)
