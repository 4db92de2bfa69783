"""`espnet-avsr corpus stats`"""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.cli.corpus import add_corpus, warn_left_out
from espnet_avsr.cli.parser import Parser, absolute
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.ownership import NotOurs, owned_file
from espnet_avsr.io.table_formats import Cell, Table

if TYPE_CHECKING:
    from espnet_avsr.corpus.speakers import Speaker
    from espnet_avsr.corpus.utterance import Utterance
    from espnet_avsr.curation.contents import Contents

_MAX_NAMES_SHOWN = 10


def add_arguments(parser: Parser) -> None:
    add_corpus(parser)
    add = parser.add_argument
    add("--out", type=absolute, default=Path.cwd() / "corpus_stats", help="gets the plots (default: corpus_stats)")
    add("--workdir", type=absolute, default=Path.cwd(), help="use the split made there (default: this folder)")
    add("--split", choices=["speaker", "utterance"], help="as in stage 1")
    add("--json", action="store_true")


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.corpus.speakers import UNKNOWN, speakers_file
    from espnet_avsr.curation import stats
    from espnet_avsr.curation.contents import open_corpus

    with open_corpus(args.corpus, args.lang, args.nj) as contents:
        warn_left_out(contents.left_out)
        if not contents.utterances:
            raise UserError(f"no utterance of {shown(args.corpus)} can be used")
        sets = _sets(args, contents)
    rows = sets | {"all": contents.utterances}
    figures: dict[str, Any] = {"sets": {name: stats.set_figures(rows[name], sets.get("train", [])) for name in rows}}
    plots = {"durations.png": partial(stats.plot_durations, sets=sets)}
    if file := speakers_file(args.corpus):
        speakers = _speakers(file, contents)
        figures["age_by_gender"] = stats.age_by_gender(list(speakers.values()))
        if list(topics := stats.topic_hours(contents.utterances, speakers)) != [UNKNOWN]:
            figures["topic_hours"] = topics
            plots["topics.png"] = partial(stats.plot_topics, hours=topics)
    written = [args.out / name for name, draw in plots.items() if _write_plot(args.out / name, draw)]
    if args.json:
        print(json.dumps(figures, ensure_ascii=False, indent=1))
    else:
        _print_figures(figures)
        print(f"Plots: {', '.join(map(shown, written)) or 'none'}")
    return 0


def _sets(args: argparse.Namespace, contents: "Contents") -> dict[str, list["Utterance"]]:
    """The sets that stage 1 has made, or would make."""
    from espnet_avsr.corpus.sets import SETS
    from espnet_avsr.curation.contents import KALDI
    from espnet_avsr.recipe.corpus_record import CorpusRecord
    from espnet_avsr.recipe.split_history import History
    from espnet_avsr.recipe.workdir import Workdir

    split = contents.sets
    if contents.layout != KALDI:
        work = Workdir(args.workdir)
        by = args.split or work.corpus_options({"corpus": str(args.corpus), "lang": contents.lang}, stage=1).split
        record = CorpusRecord(work.data, str(args.corpus))
        try:
            split = History.find(work, record, contents.utterances, contents.sets, by, args.nj).split(by)
        except UserError as error:
            print(f"warning: {error}", file=sys.stderr)
            return {"all": contents.utterances}
    names = dict.fromkeys([*SETS, *sorted(set(split.values()))])
    sets = {name: [u for u in contents.utterances if split.get(u.id) == name] for name in names}
    return {name: members for name, members in sets.items() if members}


def _speakers(file: Path, contents: "Contents") -> dict[str, "Speaker"]:
    from espnet_avsr.corpus.speakers import Speaker, read_speakers

    listed = read_speakers(file, contents.speaker_names)
    with_clips = {utterance.speaker for utterance in contents.utterances}
    _warn_of(f"{shown(file)} has no row for", sorted(with_clips - listed.keys()))
    _warn_of(f"{shown(file)} lists speakers with no clips:", sorted(listed.keys() - with_clips))
    return {speaker: listed.get(speaker, Speaker()) for speaker in sorted(with_clips)}


def _warn_of(message: str, names: Sequence[str]) -> None:
    if names:
        more = " …" if len(names) > _MAX_NAMES_SHOWN else ""
        print(f"warning: {message} {', '.join(names[:_MAX_NAMES_SHOWN])}{more}", file=sys.stderr)


def _write_plot(path: Path, draw: Callable[[Path], None]) -> bool:
    try:
        with owned_file(path) as new_file:
            draw(new_file)
    except NotOurs as error:
        print(f"warning: {error}", file=sys.stderr)
        return False
    return True


def _print_figures(figures: dict[str, Any]) -> None:
    rows = [[name, *row.values()] for name, row in figures["sets"].items()]
    _print_table(["set", "hours", "utterances", "speakers", "words", "vocabulary", "characters", "OOV %"], rows)
    if ages := figures.get("age_by_gender"):
        genders = list(next(iter(ages.values())))
        counts = {age: [*row.values(), sum(row.values())] for age, row in ages.items()}
        counts["total"] = [sum(column) for column in zip(*counts.values(), strict=True)]
        speakers = counts["total"][-1]
        rows = [[age, *(f"{count / speakers:.0%} ({count})" for count in row)] for age, row in counts.items()]
        _print_table(["age", *genders, "total"], rows)
    if topics := figures.get("topic_hours"):
        _print_table(["topic", "hours"], list(topics.items()))


def _print_table(header: list[str], rows: Sequence[Sequence[Cell]]) -> None:
    print(Table(header, rows).text(), end="\n\n")
