"""References and hypotheses: reading Kaldi text and trn files, and pairing them by id."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import numbered_lines, read_table, unique_keys
from espnet_avsr.score.metrics import Alignment, align

_TRN_LINE = re.compile(r"(?P<words>.*)\((?P<id>[^\s()]+)\)")


def read_transcripts(path: Path) -> dict[str, str]:
    """`id words`, or `words (id)` if the file is named .trn or every line has that form."""
    lines = [(number, _TRN_LINE.fullmatch(line)) for number, line in numbered_lines(path)]
    if other_lines := [number for number, match in lines if not match]:
        if path.suffix.lower() == ".trn":
            raise UserError(f"{shown(path)}:{other_lines[0]}: a trn line ends with its id in parentheses")
        return read_table(path)
    return unique_keys(path, ((number, match["id"], match["words"]) for number, match in lines if match))


@dataclass(frozen=True)
class Pairs:
    """(reference, hypothesis) for each id of the references. A missing hypothesis is empty."""

    texts: dict[str, tuple[str, str]]
    missing: list[str]  # ids without a hypothesis
    unexpected: list[str]  # ids without a reference

    @classmethod
    def of(cls, references: Mapping[str, str], hypotheses: Mapping[str, str], clean: Callable[[str], str]) -> "Pairs":
        texts = {key: (clean(references[key]), clean(hypotheses.get(key, ""))) for key in sorted(references)}
        missing = sorted(references.keys() - hypotheses.keys())
        unexpected = sorted(hypotheses.keys() - references.keys())
        return cls(texts, missing, unexpected)

    @property
    def references(self) -> dict[str, str]:
        return {key: reference for key, (reference, _) in self.texts.items()}

    @property
    def hypotheses(self) -> dict[str, str]:
        return {key: hypothesis for key, (_, hypothesis) in self.texts.items()}

    def aligned(self, split: Callable[[str], Sequence[str]]) -> dict[str, Alignment]:
        return {key: align(split(reference), split(hypothesis)) for key, (reference, hypothesis) in self.texts.items()}
