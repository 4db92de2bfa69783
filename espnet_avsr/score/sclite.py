"""ref.trn, hyp.trn and result.txt, laid out as by `sclite -o all`."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from espnet_avsr.io.files import write_lines
from espnet_avsr.score.metrics import Alignment, Counts

_COLUMNS = ["# Snt", "# Wrd", "Corr", "Sub", "Del", "Ins", "Err", "S.Err"]
_MIN_NAME_WIDTH = len("Sum/Avg")


def write_report(folder: Path, alignments: Mapping[str, Alignment], speakers: Mapping[str, str]) -> None:
    """`alignments` and `speakers` are by utterance id."""
    by_speaker: dict[str, dict[str, Alignment]] = defaultdict(dict)
    for key in sorted(alignments, key=lambda key: (speakers[key], key)):
        speaker = speakers[key]
        # sclite takes the speaker from the start of the id.
        sclite_id = key if key.startswith(f"{speaker}-") else f"{speaker}-{key}"
        by_speaker[speaker][sclite_id] = alignments[key]
    in_order = [item for utterances in by_speaker.values() for item in utterances.items()]
    write_lines(folder / "ref.trn", (f"{' '.join(alignment.reference)}\t({key})" for key, alignment in in_order))
    write_lines(folder / "hyp.trn", (f"{' '.join(alignment.hypothesis)}\t({key})" for key, alignment in in_order))
    totals = {
        speaker: Counts.total(alignment.counts for alignment in utterances.values())
        for speaker, utterances in by_speaker.items()
    }
    percentages = _summary_table(totals, "Sum/Avg", Counts.percentages)
    counts = _summary_table(totals, "Sum", Counts.columns)
    write_lines(folder / "result.txt", [*percentages, *counts, *_alignment_dump(by_speaker)])


def _summary_table(
    totals: Mapping[str, Counts], total_name: str, columns_of: Callable[[Counts], Sequence[float]]
) -> Iterator[str]:
    """sclite's own box drawing, so that scripts written for its output can read ours."""
    name_width = max(_MIN_NAME_WIDTH, *map(len, totals))

    def row(name: str, values: Sequence[float | str]) -> str:
        sentences, tokens, *others = (f"{value:.1f}" if isinstance(value, float) else value for value in values)
        return f"| {name:<{name_width}} | {sentences:>7} {tokens:>8} | {' '.join(f'{cell:>7}' for cell in others)} |"

    header = row("SPKR", _COLUMNS)
    inner_width = len(header) - 2
    dashes = "-" * inner_width
    rule = "|" + "".join("+" if character == "|" else "-" for character in header[1:-1]) + "|"
    double_rule = f"|{'=' * inner_width}|"

    yield from ["", "SYSTEM SUMMARY PERCENTAGES by SPEAKER".center(inner_width).rstrip(), ""]
    yield from [f",{dashes}.", f"|{'hyp.trn':^{inner_width}}|", f"|{dashes}|", header]
    rows = {speaker: columns_of(counts) for speaker, counts in totals.items()}
    for speaker, values in rows.items():
        yield from [rule, row(speaker, values)]
    yield from [double_rule, row(total_name, columns_of(Counts.total(totals.values()))), double_rule]
    measures: dict[str, Callable[[Sequence[float]], float]] = {
        "Mean": statistics.mean,
        "S.D.": statistics.stdev if len(rows) > 1 else statistics.pstdev,
        "Median": statistics.median,
    }
    for name, measure in measures.items():
        yield row(name.center(name_width), [float(measure(column)) for column in zip(*rows.values(), strict=True)])
    yield from [f"`{dashes}'", ""]


def _alignment_dump(by_speaker: Mapping[str, Mapping[str, Alignment]]) -> Iterator[str]:
    yield from ["", "\t\tDUMP OF SYSTEM ALIGNMENT STRUCTURE", "", "System name:   hyp.trn", "", "Speakers: "]
    yield from (f"{number:5}:  {speaker}" for number, speaker in enumerate(by_speaker))
    yield ""
    for number, (speaker, utterances) in enumerate(by_speaker.items()):
        yield f"Speaker sentences {number:3}:  {speaker}   #utts: {len(utterances)}"
        for key, alignment in utterances.items():
            counts = alignment.counts
            yield f"id: ({key})"
            yield f"Scores: (#C #S #D #I) {counts.hits} {counts.substitutions} {counts.deletions} {counts.insertions}"
            yield from _aligned_lines(alignment)
            yield ""


def _aligned_lines(alignment: Alignment) -> list[str]:
    """Errors are in capitals, and stars stand for a token that is not there."""
    reference_line = ["REF: "]
    hypothesis_line = ["HYP: "]
    mark_line = ["Eval:"]
    for reference, hypothesis in alignment.pairs():
        if mark := _error_mark(reference, hypothesis):
            reference = reference.upper()
            hypothesis = hypothesis.upper()
        width = max(len(reference), len(hypothesis))
        reference_line.append(reference.ljust(width, " " if reference else "*"))
        hypothesis_line.append(hypothesis.ljust(width, " " if hypothesis else "*"))
        mark_line.append(mark.ljust(width))
    return [" ".join(line).rstrip() for line in (reference_line, hypothesis_line, mark_line)]


def _error_mark(reference: str, hypothesis: str) -> str:
    if reference == hypothesis:
        return ""
    if not reference:
        return "I"
    return "S" if hypothesis else "D"
