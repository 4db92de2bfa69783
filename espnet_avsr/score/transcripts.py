"""References and hypotheses: reading Kaldi text and trn files, and pairing them by id."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import numbered_lines, read_table, unique_keys
from espnet_avsr.score.metrics import Alignment, align

_TRN = re.compile(r"(.*)\(([^\s()]+)\)")


def read_transcripts(path: Path) -> dict[str, str]:
    """`id words`, or `words (id)` if the file is named .trn or every line has that form."""
    lines = [(number, _TRN.fullmatch(line)) for number, line in numbered_lines(path)]
    if odd := [number for number, match in lines if not match]:
        if path.suffix.lower() == ".trn":
            raise UserError(f"{shown(path)}:{odd[0]}: a trn line ends with its id in parentheses")
        return read_table(path)
    return unique_keys(path, ((number, match[2], match[1]) for number, match in lines if match))


@dataclass(frozen=True)
class Pairs:
    """(reference, hypothesis) for each id of the references. A missing hypothesis is empty."""

    texts: dict[str, tuple[str, str]]
    missing: list[str]
    unexpected: list[str]

    @classmethod
    def of(cls, references: Mapping[str, str], hypotheses: Mapping[str, str], clean: Callable[[str], str]) -> "Pairs":
        texts = {key: (clean(references[key]), clean(hypotheses.get(key, ""))) for key in sorted(references)}
        return cls(texts, sorted(references.keys() - hypotheses.keys()), sorted(hypotheses.keys() - references.keys()))

    @property
    def references(self) -> dict[str, str]:
        return {key: reference for key, (reference, _) in self.texts.items()}

    @property
    def hypotheses(self) -> dict[str, str]:
        return {key: hypothesis for key, (_, hypothesis) in self.texts.items()}

    def aligned(self, split: Callable[[str], list[str]]) -> dict[str, Alignment]:
        return {key: align(split(reference), split(said)) for key, (reference, said) in self.texts.items()}
