"""The record that every corpus reader produces."""

from dataclasses import dataclass

from espnet_avsr.media.source import Source

type LeftOut = dict[str, str]  # an utterance's id, and the reason


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str
    text: str
    source: Source
    seconds: float | None = None
