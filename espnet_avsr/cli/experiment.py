"""`espnet-avsr experiment`"""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.augment.conditions import parse_set
from espnet_avsr.cli import recipe_options
from espnet_avsr.cli.parser import Parser, at_least, report
from espnet_avsr.io.digest import digests_kept_in
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import shown
from espnet_avsr.runtime.ranks import launched

if TYPE_CHECKING:
    from espnet_avsr.experiment.design import Design
    from espnet_avsr.experiment.study import Run

_FOLDER_OPTIONS = {"noise": "noise_folder", "reverb": "rir_folder"}  # by the kind of condition that needs it


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", type=Path, help="such as conf/experiments/paper.yaml or small.yaml")
    add("--seeds", type=at_least(1), help="how many seeds (default: all of the config's)")
    add("--systems", type=lambda text: text.replace(",", " ").split(), help="which of its systems (default: all)")
    add("--runs", type=at_least(1), default=1, help="how many run at once, sharing the cores and GPUs (default: 1)")
    add("--by", choices=["utterance", "speaker"], help="what the bootstrap resamples (default: the config's)")
    recipe_options.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.experiment.design import Design
    from espnet_avsr.experiment.outcomes import Outcome, TestSet
    from espnet_avsr.experiment.report import Report
    from espnet_avsr.experiment.study import run_study

    if launched():
        raise UserError("start a study once, not on each rank: --runs or --scheduler spreads its runs")
    design = Design.read(args.config).narrowed(args.systems, args.seeds)
    design = replace(design, bootstrap=args.by or design.bootstrap)
    shared = _merge_options(design.options, {}, args)
    if args.asr_config or len(shared.test_sets or ()) > 1:
        raise UserError("a study's systems name their own --asr_config, and it takes one of --test_sets")
    test_sets, notes = _test_sets(design, shared)
    runs = _plan_runs(design, test_sets, args)
    first = runs[0].plan
    first.check_sets()
    recipe_options.settle_crops([run.plan for run in runs], shared.roi_size)
    folder = first.work.exp / f"report_{design.name}"
    with first.work.locked(), digests_kept_in(first.digests_file):
        first.work.remember_results()
        failed = run_study(runs, args.runs)
        if done := [run for run in runs if str(run) not in failed]:
            notes += [f"The run of {name} failed, and is not in the tables: {error}" for name, error in failed.items()]
            Report(design, TestSet.of(done[0].plan), [Outcome.of(run) for run in done]).write(folder, notes)
            print(f"\nReport: {shown(folder / 'report.html')}, with report.md, tables.tex and CSV files beside it")
    for name, error in failed.items():
        report(UserError(f"{name}: {error}"))
    return USER_ERROR_STATUS if failed else 0


def _test_sets(design: "Design", options: argparse.Namespace) -> tuple[list[str], list[str]]:
    """The clean test set and one for each condition, and a note on each condition that lacks its recordings."""
    (clean,) = options.test_sets or ["test"]
    test_sets = [clean]
    notes = []
    for name in design.conditions:
        kinds = [condition.kind for condition in parse_set(f"{clean}_{name}")[1]]
        needed = [_FOLDER_OPTIONS[kind] for kind in kinds if kind in _FOLDER_OPTIONS]
        if lacking := [option for option in needed if not getattr(options, option)]:
            notes.append(f"The condition {name} was left out, because no --{lacking[0]} was given.")
            print(notes[-1])
        else:
            test_sets.append(f"{clean}_{name}")
    return test_sets, notes


def _plan_runs(design: "Design", test_sets: list[str], args: argparse.Namespace) -> list["Run"]:
    """Seed by seed, so that a study that is stopped early has every system in as many seeds as it can."""
    from espnet_avsr.experiment.study import Run

    runs = []
    for seed in design.seeds:
        for system, system_options in design.systems.items():
            options = _merge_options(design.options, system_options or {}, args)
            options.test_sets = test_sets
            options.asr_args += f" --seed {seed}"
            plan = recipe_options.plan_of(options)
            log = plan.work.exp / "logs" / f"{design.name}_{recipe_options.folder_name(system)}_{seed}.log"
            runs.append(Run(system, seed, plan, log))
    return runs


def _merge_options(
    study: Mapping[str, Any], system: Mapping[str, Any], command_line: argparse.Namespace
) -> argparse.Namespace:
    """A system's options override the study's, and the command line overrides both. Those named *_args add up."""
    parser = Parser("espnet-avsr experiment", "a study's options")
    recipe_options.add_arguments(parser)
    layers = []
    for config in (study, system):
        layers.append(parser.parse([f"--{key}={value}" for key, value in config.items() if key != "title"]))
    options: dict[str, Any] = {}
    for layer in (*layers, command_line):
        for key, value in vars(layer).items():
            if key.endswith("_args"):
                options[key] = f"{options.get(key, '')} {value or ''}".strip()
            elif value is not None or key not in options:
                options[key] = value
    return argparse.Namespace(**options)
