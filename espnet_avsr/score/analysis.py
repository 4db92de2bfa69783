"""The four kinds of error in the paper's Table 7, found by rules from the alignments."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from espnet_avsr.score.metrics import align
from espnet_avsr.text.tokens import SPACE, characters

# Consonant pairs as Kazakh spells them, and as it speaks them.
ASSIMILATIONS = {
    "сш": "шш",
    "зш": "шш",
    "шс": "шш",
    "зс": "сс",
    "зж": "жж",
    "нб": "мб",
    "нп": "мп",
    "нм": "мм",
    "нқ": "ңқ",
    "нғ": "ңғ",
    "нк": "ңк",
    "нг": "ңг",
}
SUFFIXES = ("ды", "ді", "ты", "ті", "ны", "ні", "сы", "сі", "да", "де", "та", "те", "ға", "ге", "қа", "ке")
LOAN_LETTERS = "вфцчщъьэ"
_BILABIALS = frozenset("пбмpbm")
_SUFFIX_LETTERS = 2
_MIN_STEM_LETTERS = 2

_ASSIMILATION = "Assimilation"
_LOST_SUFFIX = "Lost short suffix"
_UNSEEN_WORD = "Unseen or loan word"
_BILABIAL = "p/b/m"

RULES = {
    _ASSIMILATION: "Of the consonant pairs that Kazakh assimilates in speech, those written as they are spoken: "
    + ", ".join(f"{spelled} → {spoken}" for spelled, spoken in ASSIMILATIONS.items()),
    _LOST_SUFFIX: f"Of the words of four letters or more that end in {', '.join(SUFFIXES)}, those recognised "
    "as the same word without it",
    _UNSEEN_WORD: "Of the words that the training text lacks, or that in Kazakh have a Latin letter or one "
    f"of {', '.join(LOAN_LETTERS)}, those not recognised",
    _BILABIAL: "Of the letters п, б and м (or p, b and m), those recognised as another of the three",
}

type Pair = tuple[str, str]  # a word or letter of the reference, and what was recognised for it; "" is nothing


@dataclass
class Analysis:
    chances: Counter[str] = field(default_factory=Counter)  # by kind: the places where that error could happen
    errors: dict[str, Counter[Pair]] = field(default_factory=lambda: {kind: Counter() for kind in RULES})  # of words
    confusions: Counter[Pair] = field(default_factory=Counter)  # of letters

    def rate(self, kind: str) -> float | None:
        """In percent of its chances. None if it had no chance."""
        return 100 * self.errors[kind].total() / self.chances[kind] if self.chances[kind] else None

    def add_chance(self, kind: str, words: Pair, is_error: bool) -> None:
        self.chances[kind] += 1
        if is_error:
            self.errors[kind][words] += 1


def analyse(pairs: Iterable[tuple[str, str]], vocabulary: Collection[str], lang: str) -> Analysis:
    """`pairs` are normalised (reference, hypothesis), and `vocabulary` is the training text's."""
    analysis = Analysis()
    is_kazakh = lang == "kk"
    for reference, hypothesis in pairs:
        for words in align(reference.split(), hypothesis.split()).pairs():
            _apply_word_rules(analysis, words, vocabulary, is_kazakh)
        letters = list(align(characters(reference), characters(hypothesis)).pairs())
        analysis.confusions.update((spoken, recognised) for spoken, recognised in letters if spoken != recognised)
        for letters_of_word in _split_at_spaces(letters):
            _apply_letter_rules(analysis, letters_of_word, is_kazakh)
    return analysis


def _apply_word_rules(analysis: Analysis, words: Pair, vocabulary: Collection[str], is_kazakh: bool) -> None:
    spoken, recognised = words
    if not spoken:
        return
    stem = spoken[:-_SUFFIX_LETTERS]
    if is_kazakh and spoken.endswith(SUFFIXES) and len(stem) >= _MIN_STEM_LETTERS:
        analysis.add_chance(_LOST_SUFFIX, words, is_error=recognised == stem)
    is_loan_word = is_kazakh and re.search(f"[a-z{LOAN_LETTERS}]", spoken)
    if is_loan_word or spoken not in vocabulary:
        analysis.add_chance(_UNSEEN_WORD, words, is_error=recognised != spoken)


def _apply_letter_rules(analysis: Analysis, letters: list[Pair], is_kazakh: bool) -> None:
    """`letters` are the aligned letters of one word of the reference."""
    spoken_word = "".join(spoken for spoken, _ in letters)
    recognised_word = "".join(recognised for _, recognised in letters).replace(SPACE, " ").strip()
    words = (spoken_word, recognised_word)
    without_insertions = [(spoken, recognised) for spoken, recognised in letters if spoken]
    for spoken, recognised in without_insertions:
        if spoken in _BILABIALS:
            analysis.add_chance(_BILABIAL, words, is_error=recognised in _BILABIALS and recognised != spoken)
    if is_kazakh:
        for (spoken, recognised), (next_spoken, next_recognised) in pairwise(without_insertions):
            if assimilated := ASSIMILATIONS.get(spoken + next_spoken):
                analysis.add_chance(_ASSIMILATION, words, is_error=recognised + next_recognised == assimilated)


def _split_at_spaces(letters: list[Pair]) -> list[list[Pair]]:
    """The aligned letters of each word of the reference."""
    words: list[list[Pair]] = [[]]
    for spoken, recognised in letters:
        if spoken == SPACE:
            words.append([])
        else:
            words[-1].append((spoken, recognised))
    return [word for word in words if word]
