"""The four kinds of error in the paper's Table 7, found by rules from the alignments."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from espnet_avsr.score.metrics import align
from espnet_avsr.text.tokens import SPACE, characters

# Consonant pairs as Kazakh spells them, and as it speaks them.
ASSIMILATIONS = {"сш": "шш", "зш": "шш", "шс": "шш", "зс": "сс", "зж": "жж", "нб": "мб", "нп": "мп", "нм": "мм"}
ASSIMILATIONS |= {"нқ": "ңқ", "нғ": "ңғ", "нк": "ңк", "нг": "ңг"}
SUFFIXES = ("ды", "ді", "ты", "ті", "ны", "ні", "сы", "сі", "да", "де", "та", "те", "ға", "ге", "қа", "ке")
LOAN_LETTERS = "вфцчщъьэ"
_LIPS = "пбмpbm"

RULES = {
    "Assimilation": "Of the consonant pairs that Kazakh assimilates in speech, those written as they are spoken: "
    + ", ".join(f"{spelled} → {spoken}" for spelled, spoken in ASSIMILATIONS.items()),
    "Lost short suffix": f"Of the words of four letters or more that end in {', '.join(SUFFIXES)}, those recognised "
    "as the same word without it",
    "Unseen or loan word": "Of the words that the training text lacks, or that in Kazakh have a Latin letter or one "
    f"of {', '.join(LOAN_LETTERS)}, those not recognised",
    "p/b/m": "Of the letters п, б and м (or p, b and m), those recognised as another of the three",
}
_ASSIMILATION, _SUFFIX, _UNSEEN, _BILABIAL = RULES


@dataclass
class Analysis:
    """For each kind: the places where it could happen, and the (said, recognised) words where it did."""

    chances: Counter[str] = field(default_factory=Counter)
    errors: dict[str, Counter[tuple[str, str]]] = field(default_factory=lambda: {kind: Counter() for kind in RULES})
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)  # of letters; "" is none

    def rate(self, kind: str) -> float | None:
        return 100 * self.errors[kind].total() / self.chances[kind] if self.chances[kind] else None

    def _count(self, kind: str, happened: bool, said: str, heard: str) -> None:
        self.chances[kind] += 1
        if happened:
            self.errors[kind][said, heard] += 1


def analyse(pairs: Iterable[tuple[str, str]], vocabulary: Collection[str], lang: str) -> Analysis:
    """`pairs` are normalised (reference, hypothesis), and `vocabulary` is the training text's."""
    found = Analysis()
    for reference, hypothesis in pairs:
        for said, heard in align(reference.split(), hypothesis.split()).pairs():
            if lang == "kk" and len(said) >= 4 and said.endswith(SUFFIXES):
                found._count(_SUFFIX, heard == said[:-2], said, heard)
            if said and (said not in vocabulary or (lang == "kk" and re.search(f"[a-z{LOAN_LETTERS}]", said))):
                found._count(_UNSEEN, heard != said, said, heard)
        letters = list(align(characters(reference), characters(hypothesis)).pairs())
        found.confusions.update(pair for pair in letters if pair[0] != pair[1])
        for word in _words(letters):
            said, heard = ("".join(side).replace(SPACE, " ").strip() for side in zip(*word, strict=True))
            own = [pair for pair in word if pair[0]]
            for (letter, as_heard), (following, following_as_heard) in zip(own, [*own[1:], ("", "")], strict=False):
                if letter in _LIPS:
                    found._count(_BILABIAL, as_heard in set(_LIPS) - {letter}, said, heard)
                if lang == "kk" and (spoken := ASSIMILATIONS.get(letter + following)):
                    found._count(_ASSIMILATION, as_heard + following_as_heard == spoken, said, heard)
    return found


def _words(letters: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    """The aligned letters, cut at the reference's spaces."""
    words: list[list[tuple[str, str]]] = [[]]
    for pair in letters:
        if pair[0] == SPACE:
            words.append([])
        else:
            words[-1].append(pair)
    return [word for word in words if word]
