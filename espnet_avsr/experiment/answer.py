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
    in_noise = _verdict(findings, noise[0]) if noise else "The study has no noisy condition."
    return f"{_verdict(findings, CLEAN)} {in_noise}"


def details(findings: Findings) -> list[str]:
    """The sentences that follow the answer, and those that limit it."""
    best = findings.ranking()[0]
    sentences = []
    if findings.shown_wer(best) >= _USELESS_WER:
        sentences.append("No system has learnt to recognise this speech, so the figures mean little.")
    if len(findings.runs) == 1:
        return sentences
    sentences += [_verdict(findings, condition) for condition in _conditions_to_report(findings)[1:]]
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


def _verdict(findings: Findings, condition: str) -> str:
    """The best system, and its lead over the next best and over the baseline."""
    ranking = findings.ranking(condition)
    lowest = findings.shown_wer(ranking[0], condition)
    best = [system for system in ranking if findings.shown_wer(system, condition) == lowest]
    others = ranking[len(best) :]
    where = _where(findings, condition)
    opening = where[0].upper() + where[1:]
    if not others:
        return f"{opening}, no system is best: all have {lowest:.2f}% WER."
    *first_titles, last_title = map(findings.design.title, best)
    titles = f"{', '.join(first_titles)} and {last_title}" if first_titles else last_title
    verb = "is best" if len(best) == 1 else "are equally best"
    rivals = [system for system in others if system in (others[0], findings.design.baseline)]
    leads = " and ".join(_lead(findings, best[0], rival, condition) for rival in rivals)
    return f"{opening}, {titles} {verb}, with {lowest:.2f}% WER: {leads}."


def _lead(findings: Findings, better: str, worse: str, condition: str) -> str:
    points = findings.rate(worse, "wer", condition).mean - findings.rate(better, "wer", condition).mean
    comparison = findings.compare(worse, better, condition)
    if comparison is None:
        test = f"not tested: {findings.why_untested()}"
    else:
        p_value = f"= {comparison.p_value:.3f}" if comparison.p_value >= _SMALLEST_P_SHOWN else f"< {_SMALLEST_P_SHOWN}"
        test = f"{'significant' if is_significant(comparison) else 'not significant'}, p {p_value}"
    role = "the baseline, " if worse == findings.design.baseline else ""
    return f"{points:.2f} points ahead of {role}{findings.design.title(worse)} ({test})"
