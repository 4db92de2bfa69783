"""Minimum-edit-distance alignments and the rates that follow from them (the paper's eq. 16-18)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import jiwer


@dataclass(frozen=True)
class Counts:
    """What an alignment holds, in tokens, which may be words or characters."""

    sentences: int = 0
    hits: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    wrong_sentences: int = 0

    @classmethod
    def total(cls, counts: Iterable["Counts"]) -> "Counts":
        columns = zip(*(vars(each).values() for each in counts), strict=True)
        return cls(*(sum(column) for column in columns))

    @property
    def reference(self) -> int:
        """The length of the reference."""
        return self.hits + self.substitutions + self.deletions

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    def columns(self) -> list[int]:
        """sclite's: Snt, Wrd, Corr, Sub, Del, Ins, Err, S.Err."""
        by_kind = [self.hits, self.substitutions, self.deletions, self.insertions]
        return [self.sentences, self.reference, *by_kind, self.errors, self.wrong_sentences]

    def percentages(self) -> list[float]:
        """The same columns, the last six in percent."""
        sentences, reference, *token_counts, wrong_sentences = self.columns()
        token_rates = [percent(count, reference) for count in token_counts]
        return [sentences, reference, *token_rates, percent(wrong_sentences, sentences)]


@dataclass(frozen=True)
class Alignment:
    reference: Sequence[str]
    hypothesis: Sequence[str]
    chunks: Sequence[jiwer.AlignmentChunk]
    counts: Counts

    def pairs(self) -> Iterator[tuple[str, str]]:
        """The reference and hypothesis token at each place, with "" where one side has nothing."""
        for chunk in self.chunks:
            reference = self.reference[chunk.ref_start_idx : chunk.ref_end_idx]
            hypothesis = self.hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx]
            yield from zip_longest(reference, hypothesis, fillvalue="")


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> Alignment:
    split = jiwer.ReduceToListOfListOfWords()
    chunks = jiwer.process_words(" ".join(reference), " ".join(hypothesis), split, split).alignments[0]
    sizes = Counter[str]()
    for chunk in chunks:
        sizes[chunk.type] += max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)
    counts = Counts(
        sentences=1,
        hits=sizes["equal"],
        substitutions=sizes["substitute"],
        deletions=sizes["delete"],
        insertions=sizes["insert"],
        wrong_sentences=1 if sizes.total() > sizes["equal"] else 0,
    )
    return Alignment(reference, hypothesis, chunks, counts)


def rates(words: Counts, characters: Counts) -> dict[str, float]:
    """WER, CER, MER, WIP and WIL in percent."""
    recognised = words.hits + words.substitutions + words.insertions
    preserved = percent(words.hits**2, words.reference * recognised)
    return {
        "wer": percent(words.errors, words.reference),
        "cer": percent(characters.errors, characters.reference),
        "mer": percent(words.errors, words.hits + words.errors),
        "wip": preserved,
        "wil": 100 - preserved,
    }


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def synergy(audio: float, video: float, fused: float) -> float | None:
    """The Multimodal Synergy Index of three error rates (eq. 19), in percent. None if one stream makes no error."""
    best = min(audio, video)
    return 100 * (best - fused) / best if best else None


def degradation(clean: float, noisy: float) -> float:
    """ΔWER (eq. 21), in points."""
    return noisy - clean
