"""`espnet-avsr experiment`"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espnet_avsr.augment.conditions import parse_set
from espnet_avsr.cli import recipe_options
from espnet_avsr.cli.parser import Parser, at_least, report
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import shown

_FOLDERS = {"noise": "noise_folder", "reverb": "rir_folder"}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", type=Path, help="such as conf/experiments/paper.yaml or small.yaml")
    add("--seeds", type=at_least(1), help="how many seeds (default: all of the config's)")
    add("--systems", type=lambda text: text.replace(",", " ").split(), help="which of its systems (default: all)")
    add("--runs", type=at_least(1), default=1, help="how many run at once, sharing the cores and GPUs (default: 1)")
    add("--by", choices=["utterance", "speaker"], help="what the bootstrap resamples (default: the config's)")
    recipe_options.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    from dataclasses import replace

    from espnet_avsr.experiment.design import Design
    from espnet_avsr.experiment.outcomes import Outcome, TestSet
    from espnet_avsr.experiment.report import Report
    from espnet_avsr.experiment.study import Run, run_study
    from espnet_avsr.runtime.ranks import launched

    if launched():
        raise UserError("start a study once, not on each rank: --runs or --scheduler spreads its runs")
    design = Design.read(args.config).narrowed(args.systems, args.seeds)
    design, shared = replace(design, bootstrap=args.by or design.bootstrap), _layered(design.options, {}, args)
    if args.asr_config or len(shared.test_sets or ()) > 1:
        raise UserError("a study's systems name their own --asr_config, and it takes one of --test_sets")
    (test,), notes = shared.test_sets or ["test"], []
    sets, folder = [test], args.workdir / "exp" / f"report_{design.name}"
    for name in design.conditions:
        needed = [_FOLDERS[each.kind] for each in parse_set(f"{test}_{name}")[1] if each.kind in _FOLDERS]
        if lacking := [option for option in needed if not getattr(shared, option)]:
            notes.append(f"The condition {name} was left out, because no --{lacking[0]} was given.")
            print(notes[-1])
        else:
            sets.append(f"{test}_{name}")
    runs = []
    for seed in design.seeds:  # so that a study that is stopped has every system in as many seeds as it can
        for system, own in design.systems.items():
            options = _layered(design.options, own or {}, args)
            options.test_sets, options.asr_args = sets, f"{options.asr_args} --seed {seed}"
            log = args.workdir / "exp" / "logs" / f"{design.name}_{recipe_options.folder_name(system)}_{seed}.log"
            runs.append(Run(system, seed, recipe_options.plan_of(options), log))
    runs[0].plan.check_sets()
    with runs[0].plan.work.locked():
        failed = run_study(runs, args.runs)
        if done := [run for run in runs if str(run) not in failed]:
            notes += [f"The run of {name} failed, and is not in the tables." for name in failed]
            Report(design, TestSet.of(done[0].plan), [Outcome.of(run) for run in done]).write(folder, notes)
            print(f"\nReport: {shown(folder / 'report.html')}, with report.md, tables.tex and CSV files beside it")
    for name, error in failed.items():
        report(UserError(f"{name}: {error}"))
    return USER_ERROR_STATUS if failed else 0


def _layered(shared: Mapping[str, Any], own: Mapping[str, Any], typed: argparse.Namespace) -> argparse.Namespace:
    """The study's options, a system's over them, and the command line's over both. Those named *_args add up."""
    parser = Parser("espnet-avsr experiment", "a study's options")
    recipe_options.add_arguments(parser)
    layers = [vars(parser.parse([f"--{k}={v}" for k, v in each.items() if k != "title"])) for each in (shared, own)]
    options: dict[str, Any] = {}
    for layer in (*layers, vars(typed)):
        for key, value in layer.items():
            if key.endswith("_args"):
                options[key] = f"{options.get(key, '')} {value or ''}".strip()
            elif value is not None or key not in options:
                options[key] = value
    return argparse.Namespace(**options)
