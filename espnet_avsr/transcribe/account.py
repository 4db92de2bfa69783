"""Which streams a recording's pieces were recognised from, and what became of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from espnet_avsr.io.progress import counted
from espnet_avsr.search.interface import ModelInfo

_LACKING = {"audio": "no sound", "video": "no face"}
_INSTEAD = {"audio": "the lips", "video": "sound"}


@dataclass
class Account:
    """Pieces are known by their starts."""

    info: ModelInfo
    recognised: dict[float, tuple[str, ...]] = field(default_factory=dict)
    taken_for_noise: list[float] = field(default_factory=list)

    @property
    def _wanted(self) -> tuple[str, ...]:
        return ("audio",) * self.info.uses_audio + ("video",) * bool(self.info.pixels)

    @property
    def lacking(self) -> str:
        """What a recording lacks if it has nothing for this model."""
        return " and ".join(_LACKING[stream] for stream in self._wanted)

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(stream for stream in self._wanted if any(stream in own for own in self.recognised.values()))

    @property
    def note(self) -> str | None:
        if not self.recognised:
            return "no speech was found"
        notes = []
        for stream in self._wanted:
            if starts := [start for start, own in self.recognised.items() if stream not in own]:
                where = f" in {_some(starts)}" if stream in self.streams else ""
                fate = f"recognised from {_INSTEAD[stream]} alone" if self._wanted[1:] else "left out"
                notes.append(f"{_LACKING[stream]}{where}; {fate}")
        if self.taken_for_noise:
            notes.append(f"left out as noise: {_some(self.taken_for_noise)}")
        return ". ".join(notes) or None


def _some(starts: Sequence[float]) -> str:
    return f"{counted(len(starts), 'piece')}, first at {starts[0] // 60:.0f}:{starts[0] % 60:04.1f}"
