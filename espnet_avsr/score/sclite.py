"""ref.trn, hyp.trn and result.txt, laid out as by `sclite -o all`."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from espnet_avsr.io.files import write_lines
from espnet_avsr.score.metrics import Alignment, Counts


def write_report(folder: Path, alignments: Mapping[str, Alignment], speakers: Mapping[str, str]) -> None:
    by_speaker: dict[str, dict[str, Alignment]] = defaultdict(dict)
    for key in sorted(alignments, key=lambda key: (speakers[key], key)):
        # sclite takes the speaker from the start of the id.
        speaker = speakers[key]
        by_speaker[speaker][key if key.startswith(f"{speaker}-") else f"{speaker}-{key}"] = alignments[key]
    named = [item for own in by_speaker.values() for item in own.items()]
    write_lines(folder / "ref.trn", (f"{' '.join(each.reference)}\t({key})" for key, each in named))
    write_lines(folder / "hyp.trn", (f"{' '.join(each.hypothesis)}\t({key})" for key, each in named))
    totals = {speaker: Counts.total(each.counts for each in own.values()) for speaker, own in by_speaker.items()}
    tables = [*_summary(totals, "Sum/Avg", Counts.percentages), *_summary(totals, "Sum", Counts.columns)]
    write_lines(folder / "result.txt", [*tables, *_dump(by_speaker)])


def _summary(totals: Mapping[str, Counts], title: str, columns: Callable[[Counts], Sequence[float]]) -> Iterator[str]:
    width = max(7, *map(len, totals))

    def row(name: str, values: Sequence[float | str]) -> str:
        cells = [f"{value:.1f}" if isinstance(value, float) else value for value in values]
        return f"| {name:<{width}} | {cells[0]:>7} {cells[1]:>8} | {' '.join(f'{cell:>7}' for cell in cells[2:])} |"

    header = row("SPKR", ["# Snt", "# Wrd", "Corr", "Sub", "Del", "Ins", "Err", "S.Err"])
    inner = len(header) - 2
    rule, double = f"|{''.join('+' if c == '|' else '-' for c in header[1:-1])}|", f"|{'=' * inner}|"
    rows = {speaker: columns(counts) for speaker, counts in totals.items()}
    lines = [f",{'-' * inner}.", f"|{'hyp.trn':^{inner}}|", f"|{'-' * inner}|", header]
    for speaker, values in rows.items():
        lines += [rule, row(speaker, values)]
    lines += [double, row(title, columns(Counts.total(totals.values()))), double]
    deviation = statistics.stdev if len(rows) > 1 else statistics.pstdev
    measures: dict[str, Callable[[Sequence[float]], float]] = {"Mean": statistics.mean, "S.D.": deviation}
    for name, measure in (measures | {"Median": statistics.median}).items():
        lines.append(row(name.center(width), [float(measure(column)) for column in zip(*rows.values(), strict=True)]))
    yield from ["", "SYSTEM SUMMARY PERCENTAGES by SPEAKER".center(inner).rstrip(), "", *lines, f"`{'-' * inner}'", ""]


def _dump(by_speaker: Mapping[str, Mapping[str, Alignment]]) -> Iterator[str]:
    yield from ["", "\t\tDUMP OF SYSTEM ALIGNMENT STRUCTURE", "", "System name:   hyp.trn", "", "Speakers: "]
    yield from (f"{number:5}:  {speaker}" for number, speaker in enumerate(by_speaker))
    yield ""
    for number, (speaker, own) in enumerate(by_speaker.items()):
        yield f"Speaker sentences {number:3}:  {speaker}   #utts: {len(own)}"
        for key, alignment in own.items():
            yield f"id: ({key})"
            yield f"Scores: (#C #S #D #I) {' '.join(map(str, alignment.counts.columns()[2:6]))}"
            yield from _aligned_lines(alignment)
            yield ""


def _aligned_lines(alignment: Alignment) -> list[str]:
    """Errors are in capitals, and stars stand for a token that is not there."""
    reference, hypothesis, marks = ["REF: "], ["HYP: "], ["Eval:"]
    for left, right in alignment.pairs():
        if mark := "" if left == right else "I" if not left else "S" if right else "D":
            left, right = left.upper(), right.upper()
        width = max(len(left), len(right))
        reference.append(left.ljust(width, " " if left else "*"))
        hypothesis.append(right.ljust(width, " " if right else "*"))
        marks.append(mark.ljust(width))
    return [" ".join(line).rstrip() for line in (reference, hypothesis, marks)]
