"""The sentences that open a study's report: which system is best, by how much, and what happens in noise."""

import statistics

from espnet_avsr.experiment.findings import Findings, is_significant
from espnet_avsr.experiment.outcomes import CLEAN

_USELESS_WER = 90.0  # percent
_SMALLEST_P_SHOWN = 0.001


def answer(findings: Findings) -> str:
    if len(findings.runs) == 1:
        return _answer_for_one_system(findings)
    noise = _conditions_to_report(findings)
    in_noise = _verdict(findings, noise[0]) if noise else "the study has no noisy condition"
    sentence = f"{_verdict(findings, CLEAN)}; {in_noise}."
    return sentence[0].upper() + sentence[1:]


def details(findings: Findings) -> list[str]:
    """The sentences that follow the answer, and those that limit it."""
    best = findings.ranking()[0]
    sentences = []
    if findings.shown_wer(best) >= _USELESS_WER:
        sentences.append("No system has learnt to recognise this speech, so their order means little.")
    if len(findings.runs) == 1:
        return sentences
    noise = _conditions_to_report(findings)
    for condition in noise[1:]:
        verdict = _verdict(findings, condition)
        sentences.append(f"{verdict[0].upper()}{verdict[1:]}.")
    for condition in (CLEAN, *noise):
        sentences += _against_the_baseline(findings, condition)
    if not findings.why_untested() and (reason := findings.why_never_significant()):
        sentences.append(f"No difference can be significant: {reason}.")
    if min(len(runs) for runs in findings.runs.values()) == 1:
        sentences.append("With one seed of a system, a difference may also be the luck of its training.")
    return sentences


def _answer_for_one_system(findings: Findings) -> str:
    (system,) = findings.runs
    conditions = [CLEAN, *_conditions_to_report(findings)]
    rates = ", and ".join(f"{findings.shown_wer(system, each):.2f}% {_where(findings, each)}" for each in conditions)
    return f"Only {findings.design.title(system)} has results, so there is nothing to compare: its WER is {rates}."


def _conditions_to_report(findings: Findings) -> list[str]:
    """Babble near 0 dB and the loudest babble. In a study without babble, the hardest condition."""
    if findings.main_noise:
        return list(dict.fromkeys([findings.main_noise, list(findings.babble_snrs)[-1]]))

    def mean_wer(condition: str) -> float:
        return statistics.fmean(findings.shown_wer(system, condition) for system in findings.runs)

    return [max(findings.corrupted_conditions, key=mean_wer)] if findings.corrupted_conditions else []


def _where(findings: Findings, condition: str) -> str:
    if condition == CLEAN:
        return "on clean speech"
    if condition in findings.babble_snrs:
        return f"in babble at {findings.label(condition)}"
    return f"in the condition “{findings.label(condition)}”"


def _best_and_rest(findings: Findings, condition: str) -> tuple[list[str], list[str]]:
    """The systems that share the lowest WER, and the others in order."""
    ranking = findings.ranking(condition)
    lowest = findings.shown_wer(ranking[0], condition)
    tied = sum(findings.shown_wer(system, condition) == lowest for system in ranking)
    return ranking[:tied], ranking[tied:]


def _verdict(findings: Findings, condition: str) -> str:
    best, rest = _best_and_rest(findings, condition)
    where = _where(findings, condition)
    wer = f"{findings.shown_wer(best[0], condition):.2f}% WER"
    if not rest:
        return f"{where} no system is best, as all have {wer}"
    titles = " and ".join(map(findings.design.title, best))
    verb = "is best" if len(best) == 1 else "are equally best"
    lead = _lead(findings, best[0], rest[0], condition)
    return f"{where} {titles} {verb}, with {wer}, {lead}"


def _against_the_baseline(findings: Findings, condition: str) -> list[str]:
    """Nothing if the verdict has already named the baseline."""
    best, rest = _best_and_rest(findings, condition)
    baseline = findings.design.baseline
    if baseline is None or baseline not in rest[1:]:
        return []
    where = _where(findings, condition)
    lead = _lead(findings, best[0], baseline, condition)
    return [f"{where[0].upper()}{where[1:]} {findings.design.title(best[0])} is {lead}."]


def _lead(findings: Findings, better: str, worse: str, condition: str) -> str:
    points = findings.shown_wer(worse, condition) - findings.shown_wer(better, condition)
    comparison = findings.compare(worse, better, condition)
    if comparison is None:
        test = f"not tested: {findings.why_untested()}"
    else:
        p_value = f"= {comparison.p_value:.3f}" if comparison.p_value >= _SMALLEST_P_SHOWN else f"< {_SMALLEST_P_SHOWN}"
        test = f"{'significant' if is_significant(comparison) else 'not significant'}, p {p_value}"
    role = "the baseline, " if worse == findings.design.baseline else ""
    return f"{points:.2f} points ahead of {role}{findings.design.title(worse)} ({test})"
