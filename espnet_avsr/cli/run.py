"""`espnet-avsr run`"""

import argparse
from typing import TYPE_CHECKING

from espnet_avsr.cli import recipe_options
from espnet_avsr.cli.parser import Parser, absolute, at_least
from espnet_avsr.io.digest import digests_kept_in
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.table_formats import Cell, Table
from espnet_avsr.recipe.options import DEFAULT_STOP_STAGE, LAST_STAGE
from espnet_avsr.runtime.ranks import check_launch, launched

if TYPE_CHECKING:
    from espnet_avsr.recipe.plan import Plan

_FIRST_STAGE_AFTER_DATA = 6


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--stage", type=at_least(0), help="the first stage (default: 1)")
    add("--stop_stage", type=at_least(1), help=f"the last stage (default: {DEFAULT_STOP_STAGE}; {LAST_STAGE} packs)")
    recipe_options.add_arguments(parser)
    add("--asr_tag", type=recipe_options.folder_name, help="exp/asr_<tag> (default: from the config, data and tokens)")
    add("--asr_exp", type=absolute, help="the experiment's folder, in place of exp/asr_<tag>")
    recipe_options.add_switch(parser, "--skip_data_prep", "true skips stages 1 to 5")
    recipe_options.add_switch(parser, "--skip_train", "true skips stages 6 to 11")
    add("--download_model", metavar="MODEL", help="decode and score with any model that transcribe takes")
    add("--num_nodes", type=at_least(1), help="machines that train together, started by torchrun or srun")


def main(args: argparse.Namespace) -> int:
    check_launch(args.num_nodes, args.ngpu)
    ranks = launched()
    if ranks is None:
        _run(args)
        return 0
    if args.device and ":" in args.device:
        raise UserError(f"--device {args.device} would put every rank on one GPU: give --device cuda")
    with ranks.together(args.expdir or args.workdir / "exp"):
        if ranks.rank == 0:
            args.ngpu = args.ngpu and 1  # each rank has one of them
            _run(args)
        else:
            from espnet_avsr.train.launch import follow

            follow(ranks)
    return 0


def _run(args: argparse.Namespace) -> None:
    from espnet_avsr.recipe.run import run_recipe

    _check_model_options(args)
    if args.skip_data_prep:
        args.stage = max(args.stage or 1, _FIRST_STAGE_AFTER_DATA)
    args.stop_stage = args.stop_stage or (LAST_STAGE if args.stage == LAST_STAGE else DEFAULT_STOP_STAGE)
    last_stage = min(args.stop_stage, LAST_STAGE)
    if (args.stage or 1) > last_stage:
        raise UserError(f"--stage {args.stage} is past the last stage to run, {last_stage}")
    plan = recipe_options.plan_of(args)
    with digests_kept_in(plan.digests_file):
        recipe_options.settle_crops([plan], args.roi_size)
        run_recipe(plan)
        if last_stage >= DEFAULT_STOP_STAGE:
            _print_results(plan)


def _check_model_options(args: argparse.Namespace) -> None:
    """`--download_model` names the model, so an option that would choose or train another one is a mistake."""
    if args.download_model:
        for option in ("asr_exp", "asr_tag", "pretrained_model", "inference_asr_model", "use_lm"):
            if getattr(args, option):
                raise UserError(f"--{option} has no effect on the model of --download_model: give only one of them")
    if args.asr_exp and args.asr_tag:
        raise UserError("--asr_exp and --asr_tag both name the experiment's folder: give only one of them")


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
    print(f"\nModel:           {plan.run.download_model or shown(plan.asr_dir)}")
    if plan.run.stop_stage >= LAST_STAGE:
        print(f"Pack:            {shown(pack_file(plan))}")
    print(f"Results:         {shown(plan.asr_dir / 'RESULTS.md')}")
    print(f"Alignments:      {shown(decode_dir(plan) / results[-1].subset / 'score_wer' / 'result.txt')}")
    print(f"All experiments: {shown(plan.work.exp / 'RESULTS.md')}")
