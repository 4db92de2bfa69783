"""A study's runs brought together: each system's rates, which is best, and which differences are significant."""

from collections.abc import Sequence
from dataclasses import replace

from espnet_avsr.augment.conditions import parse_set
from espnet_avsr.experiment.design import Design
from espnet_avsr.experiment.outcomes import CLEAN, Outcome, TestSet
from espnet_avsr.io.progress import counted
from espnet_avsr.io.table_formats import Number
from espnet_avsr.score.significance import SPLITTERS, Comparison, compare, smallest_p_value

SIGNIFICANCE_LEVEL = 0.05
SIGNIFICANT_MARK = "†"
_DECIMALS = 2  # rates that are shown alike count as equal


class Findings:
    """Systems are known by their names in the study's config. One whose runs all failed is not among them."""

    def __init__(self, design: Design, test_set: TestSet, outcomes: Sequence[Outcome]) -> None:
        self.design = design
        self.test_set = test_set
        self.runs: dict[str, list[Outcome]] = {}
        for system in design.systems:
            if runs := [outcome for outcome in outcomes if outcome.system == system]:
                self.runs[system] = runs
        self.corrupted_conditions = [condition for condition in outcomes[0].rates if condition != CLEAN]
        self.babble_snrs = _babble_snrs(self.corrupted_conditions)
        self._comparisons: dict[tuple[str, str, str, str], Comparison] = {}

    @property
    def reference(self) -> str:
        """The system that the others are marked against: the baseline, or without one, the best."""
        baseline = self.design.baseline
        return baseline if baseline and baseline in self.runs else self.ranking()[0]

    @property
    def main_systems(self) -> list[str]:
        """The reference, and the proposed system if there is one. Their errors are analysed."""
        proposed = self.design.proposed
        if proposed and proposed in self.runs and proposed != self.reference:
            return [self.reference, proposed]
        return [self.reference]

    @property
    def main_noise(self) -> str | None:
        """The babble condition that is nearest to 0 dB, where the paper measures ΔWER."""
        return min(self.babble_snrs, key=lambda condition: abs(self.babble_snrs[condition]), default=None)

    def label(self, condition: str) -> str:
        if condition not in self.babble_snrs:
            return condition.replace("_", " ")
        snr = self.babble_snrs[condition]
        return f"{snr:+g} dB".replace("-", "−") if snr else "0 dB"

    def rate(self, system: str, metric: str = "wer", condition: str = CLEAN) -> Number:
        """Over the system's seeds."""
        return Number([run.rates[condition][metric] for run in self.runs[system]])

    def shown_wer(self, system: str, condition: str = CLEAN) -> float:
        return round(self.rate(system, "wer", condition).mean, _DECIMALS)

    def ranking(self, condition: str = CLEAN) -> list[str]:
        """The lowest WER first."""
        return sorted(self.runs, key=lambda system: self.shown_wer(system, condition))

    def marked_rates(self, metric: str, condition: str = CLEAN) -> list[Number | None]:
        """A column of WER or CER: the best in bold, and those that differ significantly from the reference marked."""
        rates: list[Number | None] = []
        for system in self.runs:
            comparison = self.compare(self.reference, system, condition, metric)
            mark = SIGNIFICANT_MARK if is_significant(comparison) else ""
            rates.append(replace(self.rate(system, metric, condition), footnote=mark))
        return with_best_in_bold(rates)

    def compare(self, first: str, second: str, condition: str, metric: str = "wer") -> Comparison | None:
        """The second system's rate less the first's. None if there is nothing to test."""
        if first == second or self.why_untested():
            return None
        key = (first, second, condition, metric)
        if key not in self._comparisons:
            self._comparisons[key] = compare(
                self.test_set.references,
                [run.hypotheses[condition] for run in self.runs[first]],
                [run.hypotheses[condition] for run in self.runs[second]],
                SPLITTERS[metric],
                self.test_set.speakers if self.design.bootstrap == "speaker" else None,
            )
        return self._comparisons[key]

    def why_untested(self) -> str | None:
        """Why no difference is tested for significance, if none is."""
        if len(self.runs) < 2:
            return "only one system has results"
        if self._unit_count() < 2:
            return f"the bootstrap needs at least two {self.design.bootstrap}s, and the test set has one"
        return None

    def why_never_significant(self) -> str | None:
        """Why no difference can be significant, however large, if none can."""
        if smallest_p_value(self._unit_count()) < SIGNIFICANCE_LEVEL:
            return None
        units = counted(self._unit_count(), self.design.bootstrap)
        return f"with only {units} to resample, p cannot fall below {smallest_p_value(self._unit_count()):g}"

    def _unit_count(self) -> int:
        by_speaker = self.design.bootstrap == "speaker"
        return len(self.test_set.groups["speaker"] if by_speaker else self.test_set.references)


def is_significant(comparison: Comparison | None) -> bool:
    return comparison is not None and comparison.p_value < SIGNIFICANCE_LEVEL


def with_best_in_bold(numbers: Sequence[Number | None], higher_is_better: bool = False) -> list[Number | None]:
    """Nothing is bold if all are equal."""
    means = {round(number.mean, _DECIMALS) for number in numbers if number is not None}
    if len(means) < 2:
        return list(numbers)
    best = max(means) if higher_is_better else min(means)
    return [number and replace(number, bold=round(number.mean, _DECIMALS) == best) for number in numbers]


def _babble_snrs(conditions: Sequence[str]) -> dict[str, float]:
    """The SNR in dB of each condition that is babble and nothing else, the highest first."""
    snrs = {}
    for name in conditions:
        _, corruptions = parse_set(f"test_{name}")
        if [corruption.kind for corruption in corruptions] == ["babble"]:
            snrs[name] = corruptions[0].level
    return dict(sorted(snrs.items(), key=lambda item: -item[1]))
