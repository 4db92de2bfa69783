"""The report's sections on what kinds of error were made, and for whom."""

from collections.abc import Iterator, Mapping, Sequence

from espnet_avsr.experiment import plots
from espnet_avsr.experiment.document import Plot, Section
from espnet_avsr.experiment.outcomes import CLEAN, Outcome, TestSet
from espnet_avsr.io.table_formats import Cell, Number, Table
from espnet_avsr.score.analysis import RULES, Analysis, analyse
from espnet_avsr.score.metrics import percent

type Systems = Mapping[str, Sequence[Outcome]]  # each one's runs, by its title

_EXAMPLES = 3
_BY_RULES = (
    "Rules found these errors in the alignments, and no person has checked them; the paper's were marked by "
    "linguists, so the rates do not compare. The first two rules apply to Kazakh only."
)


def kinds_of_error(systems: Systems, test: TestSet, condition: str, label: str) -> Section:
    """Over all the seeds. Chances and confusions are those of one run."""
    found, confusions = list[Analysis](), {}
    for title, runs in systems.items():
        heard = [run.hypotheses[condition] for run in runs]
        pairs = [(text, own.get(key, "")) for own in heard for key, text in test.references.items()]
        found.append(analyse(pairs, test.vocabulary, test.lang))
        confusions[title] = {pair: count / len(runs) for pair, count in found[-1].confusions.items()}
    rows, seeds = list[list[Cell]](), len(next(iter(systems.values())))
    for kind in RULES:
        rates = [None if (rate := each.rate(kind)) is None else Number([rate]) for each in found]
        rows.append(
            [kind, Number([found[0].chances[kind] / seeds], ".0f"), *rates, *(_examples(e, kind) for e in found)]
        )
    header = ["Kind", "Chances", *(f"{title}, %" for title in systems), *(f"Examples: {title}" for title in systems)]
    parts: list[str | Table | Plot] = [Table(header, rows, name=f"kinds_{condition}")]
    if any(confusions.values()):
        parts.append(Plot(f"confusions_{condition}", "Letter confusions", plots.confusions(confusions)))
    if condition == CLEAN:
        parts += [_BY_RULES, *(f"{kind}. {rule}." for kind, rule in RULES.items())]
    return Section(f"Kinds of error, {label}", parts)


def by_group(systems: Systems, test: TestSet) -> Iterator[Section]:
    for aspect, groups in test.groups.items():
        rows: list[list[Cell]] = []
        for value, keys in sorted(groups.items()):
            counts = [[test.counts(run.hypotheses[CLEAN], keys) for run in runs] for runs in systems.values()]
            rates = [Number([percent(each.errors, each.reference) for each in runs]) for runs in counts]
            rows.append([value, Number([counts[0][0].reference], ".0f"), *rates])
        yield Section(f"WER by {aspect}", [Table([aspect.capitalize(), "Words", *systems], rows, name=f"by_{aspect}")])


def _examples(found: Analysis, kind: str) -> str | None:
    return (
        "; ".join(f"{said} → {heard or '∅'}" for (said, heard), _ in found.errors[kind].most_common(_EXAMPLES)) or None
    )
