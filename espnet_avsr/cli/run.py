"""`espnet-avsr run`"""

import argparse
from typing import TYPE_CHECKING

from espnet_avsr.cli import recipe_options
from espnet_avsr.cli.parser import Parser, at_least
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.table_formats import Cell, Table
from espnet_avsr.recipe.options import DEFAULT_STOP_STAGE, LAST_STAGE
from espnet_avsr.runtime.ranks import check_launch, launched

if TYPE_CHECKING:
    from espnet_avsr.recipe.plan import Plan


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--stage", type=at_least(0), help="the first stage (default: 1)")
    add("--stop_stage", type=at_least(1), help=f"the last stage (default: {DEFAULT_STOP_STAGE}; {LAST_STAGE} packs)")
    recipe_options.add_arguments(parser)
    add("--asr_tag", type=recipe_options.folder_name, help="exp/asr_<tag> (default: from the config, data and tokens)")
    add("--num_nodes", type=at_least(1), help="machines that train together, started by torchrun or srun")


def main(args: argparse.Namespace) -> int:
    check_launch(args.num_nodes, args.ngpu)
    ranks = launched()
    if ranks is None:
        _run(args)
        return 0
    if args.device and ":" in args.device:
        raise UserError(f"--device {args.device} would put every rank on one GPU: give --device cuda")
    with ranks.together(args.workdir / "exp"):
        if ranks.rank == 0:
            args.ngpu = args.ngpu and 1  # each rank has one of them
            _run(args)
        else:
            from espnet_avsr.train.launch import follow

            follow(ranks)
    return 0


def _run(args: argparse.Namespace) -> None:
    from espnet_avsr.recipe.run import run_recipe

    args.stop_stage = args.stop_stage or (LAST_STAGE if args.stage == LAST_STAGE else DEFAULT_STOP_STAGE)
    last_stage = min(args.stop_stage, LAST_STAGE)
    if (args.stage or 1) > last_stage:
        raise UserError(f"--stage {args.stage} is past the last stage to run, {last_stage}")
    plan = recipe_options.plan_of(args)
    run_recipe(plan)
    if last_stage >= DEFAULT_STOP_STAGE:
        _print_results(plan)


def _print_results(plan: "Plan") -> None:
    from espnet_avsr.recipe.decode_stage import decode_dir
    from espnet_avsr.recipe.pack_stage import pack_file
    from espnet_avsr.recipe.score_stage import results_of

    results = results_of(plan)
    header = ["set", "utterances", *(f"{name.upper()} %" for name in results[0].rates)]
    rows: list[list[Cell]] = [[each.subset, each.counts["wer"].sentences, *each.rates.values()] for each in results]
    print(f"\n{Table(header, rows).text()}")
    if results[0].synthetic:
        print("\nThis is the synthetic demo, so the figures say nothing about real speech. Use --corpus DIR for that.")
    print(f"\nModel:           {shown(plan.asr_dir)}")
    if plan.run.stop_stage >= LAST_STAGE:
        print(f"Pack:            {shown(pack_file(plan))}")
    print(f"Results:         {shown(plan.asr_dir / 'RESULTS.md')}")
    print(f"Alignments:      {shown(decode_dir(plan) / results[-1].subset / 'score_wer' / 'result.txt')}")
    print(f"All experiments: {shown(plan.work.exp / 'RESULTS.md')}")
