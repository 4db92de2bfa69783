"""`espnet-avsr corpus stats`"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from espnet_avsr.cli.corpus import add_corpus, warn_left_out
from espnet_avsr.cli.parser import Parser, absolute
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.table_formats import Cell, Table


def add_arguments(parser: Parser) -> None:
    add_corpus(parser)
    add = parser.add_argument
    add("--out", type=absolute, default=Path.cwd() / "corpus_stats", help="gets the plots (default: corpus_stats)")
    add("--workdir", type=absolute, default=Path.cwd(), help="use the split made there (default: this folder)")
    add("--split", choices=["speaker", "utterance"], help="as in stage 1")
    add("--json", action="store_true")


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.corpus.speakers import UNKNOWN, Speaker, read_speakers, speaker_key, speakers_file
    from espnet_avsr.curation import stats
    from espnet_avsr.curation.contents import read_contents

    contents = read_contents(args.corpus, args.lang, args.nj)
    warn_left_out(contents.left_out)
    if not contents.utterances:
        raise UserError(f"no utterance of {shown(args.corpus)} can be used")
    sets, plots = _sets(args, contents), [args.out / "durations.png"]
    everything = sets | {"all": contents.utterances}
    figures: dict[str, Any] = {
        "sets": {name: stats.set_figures(u, sets.get("train", [])) for name, u in everything.items()}
    }
    if file := speakers_file(args.corpus):
        listed, names = read_speakers(file), sorted({u.speaker for u in contents.utterances})
        speakers = {name: listed.get(speaker_key(name), Speaker()) for name in names}
        for odd, how in (
            ([n for n in names if speaker_key(n) not in listed], "has no row for"),
            (sorted(listed.keys() - map(speaker_key, names)), "lists speakers with no clips:"),
        ):
            if odd:
                print(f"warning: {shown(file)} {how} {', '.join(odd[:10])}{' …' * (len(odd) > 10)}", file=sys.stderr)
        figures["age_by_gender"] = stats.age_by_gender(list(speakers.values()))
        if list(topics := stats.topic_hours(contents.utterances, speakers)) != [UNKNOWN]:
            figures["topic_hours"] = topics
            plots.append(args.out / "topics.png")
            stats.plot_topics(plots[-1], topics)
    stats.plot_durations(plots[0], sets)
    if args.json:
        print(json.dumps(figures, ensure_ascii=False, indent=1))
    else:
        _print(figures)
        print(f"Plots: {', '.join(map(shown, plots))}")
    return 0


def _sets(args: argparse.Namespace, contents: Any) -> dict[str, list[Any]]:
    """The sets that stage 1 makes or would make."""
    from espnet_avsr.corpus.split import SETS, extend_split, read_split
    from espnet_avsr.recipe.workdir import Workdir

    work = Workdir(args.workdir)
    options = work.corpus_options({"corpus": str(args.corpus), **({"split": args.split} if args.split else {})}, 1)
    try:
        split = contents.sets
        if contents.layout != "kaldi":
            split = extend_split(contents.utterances, split | read_split(work.split_file(options)), options.split)
    except UserError as error:
        print(f"warning: {error}", file=sys.stderr)
        return {"all": contents.utterances}
    names = dict.fromkeys([*SETS, *sorted(set(split.values()))])
    sets = {name: [u for u in contents.utterances if split[u.id] == name] for name in names}
    return {name: members for name, members in sets.items() if members}


def _print(figures: dict[str, Any]) -> None:
    rows = [[name, *row.values()] for name, row in figures["sets"].items()]
    _table(["set", "hours", "utterances", "speakers", "words", "vocabulary", "characters", "OOV %"], rows)
    if ages := figures.get("age_by_gender"):
        counts = {age: [*row.values(), sum(row.values())] for age, row in ages.items()}
        counts["total"] = [sum(column) for column in zip(*counts.values(), strict=True)]
        rows = [[age, *(f"{n / counts['total'][-1]:.0%} ({n})" for n in row)] for age, row in counts.items()]
        _table(["age", *next(iter(ages.values())), "total"], rows)
    if topics := figures.get("topic_hours"):
        _table(["topic", "hours"], list(topics.items()))


def _table(header: list[str], rows: Sequence[Sequence[Cell]]) -> None:
    print(Table(header, rows).text(), end="\n\n")
