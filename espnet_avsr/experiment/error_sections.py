"""The report's sections on what kinds of error were made, and for which speakers."""

from collections.abc import Iterator

from espnet_avsr.experiment import plots
from espnet_avsr.experiment.document import Paragraph, Plot, Section
from espnet_avsr.experiment.findings import Findings, with_best_in_bold
from espnet_avsr.experiment.outcomes import CLEAN
from espnet_avsr.io.table_formats import Cell, Number, Table
from espnet_avsr.score.analysis import RULES, Analysis, analyse
from espnet_avsr.score.metrics import percent

_EXAMPLES_SHOWN = 3
_KINDS_LEGEND = (
    "Chances are the places in the test set where that kind of error could happen, and each rate is the share of them "
    "where it did. The lowest is in bold. Examples are the commonest, as spoken → recognised."
)
_CONFUSIONS_LEGEND = (
    "How often each spoken letter (row) was recognised as another (column), as a mean over the seeds, for the letters "
    "that are in most errors. ∅ is no letter: its column holds the deletions, and its row the insertions. ␣ is a space."
)
_FOUND_BY_RULES = (
    "Rules found these errors in the alignments, and no person has checked them; the paper's were marked by "
    "linguists, so the rates do not compare. The first two rules apply to Kazakh only."
)


def kinds_of_error(findings: Findings, condition: str) -> Section:
    """The errors of all the seeds of the main systems."""
    analyses = {system: _analyse_runs(findings, system, condition) for system in findings.main_systems}
    parts: list[Paragraph | Table | Plot] = [
        _kinds_table(findings, analyses, name=f"kinds_{condition}"),
        Paragraph(_KINDS_LEGEND, "legend"),
    ]
    if condition == CLEAN:
        parts.append(Paragraph(_FOUND_BY_RULES))
        parts += [Paragraph(f"{kind}. {rule}.") for kind, rule in RULES.items()]
    confusions = {}
    for system, analysis in analyses.items():
        seeds = len(findings.runs[system])
        confusions[findings.design.title(system)] = {pair: n / seeds for pair, n in analysis.confusions.items()}
    if any(confusions.values()):
        parts.append(Plot(f"confusions_{condition}", "Letter confusions", plots.confusions(confusions)))
        parts.append(Paragraph(_CONFUSIONS_LEGEND))
    return Section(f"Kinds of error, {findings.label(condition)}", parts)


def _analyse_runs(findings: Findings, system: str, condition: str) -> Analysis:
    test_set = findings.test_set
    pairs = [
        (reference, run.hypotheses[condition].get(key, ""))
        for run in findings.runs[system]
        for key, reference in test_set.references.items()
    ]
    return analyse(pairs, test_set.vocabulary, test_set.lang)


def _kinds_table(findings: Findings, analyses: dict[str, Analysis], name: str) -> Table:
    first_system = next(iter(analyses))
    rows: list[list[Cell]] = []
    for kind in RULES:
        chances = analyses[first_system].chances[kind] // len(findings.runs[first_system])
        rates = [analysis.rate(kind) for analysis in analyses.values()]
        marked_rates = with_best_in_bold([None if rate is None else Number([rate]) for rate in rates])
        rows.append([kind, chances, *marked_rates, *(_examples(analysis, kind) for analysis in analyses.values())])
    titles = [findings.design.title(system) for system in analyses]
    header = ["Kind", "Chances", *(f"{title}, %" for title in titles), *(f"Examples: {title}" for title in titles)]
    return Table(header, rows, name=name)


def _examples(analysis: Analysis, kind: str) -> str | None:
    commonest = analysis.errors[kind].most_common(_EXAMPLES_SHOWN)
    return "; ".join(f"{spoken} → {recognised or '∅'}" for (spoken, recognised), _ in commonest) or None


def by_group(findings: Findings) -> Iterator[Section]:
    """WER by speaker, and by gender, age and topic where these are known."""
    test_set = findings.test_set
    titles = [findings.design.title(system) for system in findings.main_systems]
    for aspect, groups in test_set.groups.items():
        rows: list[list[Cell]] = []
        for value, keys in sorted(groups.items()):
            rates = []
            for system in findings.main_systems:
                counts = [test_set.counts(run.hypotheses[CLEAN], keys) for run in findings.runs[system]]
                rates.append(Number([percent(seed.errors, seed.reference) for seed in counts]))
            words = sum(len(test_set.references[key].split()) for key in keys)
            rows.append([value, words, *with_best_in_bold(rates)])
        table = Table([aspect.capitalize(), "Words", *titles], rows, name=f"by_{aspect}")
        legend = "The word error rate on clean speech, with the lowest in bold. A rate over few words is uncertain."
        yield Section(f"WER by {aspect}", [table, Paragraph(legend, "legend")])
