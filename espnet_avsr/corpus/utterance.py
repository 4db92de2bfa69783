"""The record that every corpus reader produces."""

from collections.abc import Sequence
from dataclasses import dataclass

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.progress import counted, duration
from espnet_avsr.media.source import Source

type LeftOut = dict[str, UserError]  # why each utterance is left out, by its id


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str
    text: str
    source: Source
    seconds: float | None = None
    machine_made: bool = False  # a recogniser wrote its transcript, and nobody has corrected it


def summary(utterances: Sequence[Utterance]) -> str:
    return f"{counted(len(utterances), 'utterance')}, {duration(sum(u.seconds or 0 for u in utterances))}"
