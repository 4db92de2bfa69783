"""`espnet-avsr run`"""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.cli import data
from espnet_avsr.cli.parser import Parser, absolute, at_least
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.recipe.options import LAST_STAGE, CorpusOptions, DumpOptions, RunOptions

if TYPE_CHECKING:
    from espnet_avsr.recipe.plan import Plan

_NOT_AVAILABLE = {"use_lm": "false", "use_ngram": "false", "num_nodes": "1"}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--stage", type=at_least(0), help="the first stage (default: 1)")
    add("--stop_stage", type=at_least(1), help=f"the last stage (default: {LAST_STAGE})")
    data.add_arguments(parser)
    add("--data_script", type=absolute, help="a script that does stage 1 (run.sh passes local/data.sh)")
    add("--train_set", type=_name, help="default: train")
    add("--valid_set", type=_name, help="default: dev")
    add("--test_sets", type=_names, help='default: "dev test"')
    add("--speed_perturb_factors", type=_factors, help='such as "0.9 1.0 1.1" (default: none)')
    parser.add_roi_size(default=None)
    add("--sync", type=_boolean, nargs="?", const=True, help="true corrects sound that is over 40 ms off the lips")
    add("--min_wav_duration", type=float, help="shorter training utterances are left out (default: 0.3 s)")
    add("--max_wav_duration", type=float, help="longer training utterances are left out (default: 20 s)")
    add("--token_type", choices=["char", "bpe"], help="default: char")
    add("--nbpe", type=at_least(1), help="the size of a BPE token list (default: 200)")
    add("--bpemode", choices=["bpe", "unigram"], help="default: bpe")
    add("--asr_config", type=Path, help="default: conf/train_avsr.yaml; on the demo, conf/tuning/train_small.yaml")
    add("--asr_args", help='changes to it, such as "--max_epoch 5 --optim_conf lr=0.001"')
    add("--asr_tag", type=_name, help="exp/asr_<tag> (default: from the config, the data and the tokens)")
    add("--inference_config", type=Path, help="default: conf/decode_avsr.yaml")
    add("--inference_args", help='changes to it, such as "--beam_size 5" or "--without video"')
    add("--inference_asr_model", help="a checkpoint of the experiment (default: the average of the best)")
    add("--ngpu", type=at_least(0), help="default: all that the machine has")
    for option, value in _NOT_AVAILABLE.items():
        add(f"--{option}", type=str.lower, default=value, help=f"as in ESPnet; only {value} is available")


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.recipe.plan import Plan
    from espnet_avsr.recipe.run import run_recipe
    from espnet_avsr.recipe.workdir import Workdir

    for option, value in _NOT_AVAILABLE.items():
        if getattr(args, option) != value:
            raise UserError(f"--{option} {getattr(args, option)} is not available in this release: use {value}")
    run, work = RunOptions(**data.given(args, RunOptions)), Workdir(args.workdir)
    if run.stage > min(run.stop_stage, LAST_STAGE):
        raise UserError(f"--stage {run.stage} is past the last stage to run, {min(run.stop_stage, LAST_STAGE)}")
    if run.train_set in (run.valid_set, *run.test_sets):
        raise UserError(f"--train_set {run.train_set} cannot be a valid or test set too: copy its data dir to score it")
    corpus = work.corpus_options(data.given(args, CorpusOptions), run.stage)
    plan = Plan(work, corpus, work.dump_options(data.given(args, DumpOptions), run.stage), run)
    run_recipe(plan)
    if run.stop_stage >= LAST_STAGE:
        _print_results(plan)
    return 0


def _print_results(plan: "Plan") -> None:
    from espnet_avsr.recipe.result_stages import results_of

    results = results_of(plan)
    width = max(len(result.subset) for result in results) + 2
    print(f"\n{'set':<{width}}{'utterances':>10}", *(f"{name.upper() + ' %':>7}" for name in results[0].rates))
    for result in results:
        sentences = result.counts["wer"].sentences
        print(f"{result.subset:<{width}}{sentences:>10}", *(f"{rate:7.2f}" for rate in result.rates.values()))
    if results[0].synthetic:
        print("\nThis is the synthetic demo, so the figures say nothing about real speech. Use --corpus DIR for that.")
    print(f"\nModel:           {shown(plan.asr_dir)}")
    print(f"Results:         {shown(plan.asr_dir / 'RESULTS.md')}")
    print(f"Alignments:      {shown(plan.decode_dir / results[-1].subset / 'score_wer' / 'result.txt')}")
    print(f"All experiments: {shown(plan.work.exp / 'RESULTS.md')}")


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, not '{text}'")
    return text.lower() == "true"


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", text) or text in ("org", "local", "splits", "token_list"):
        raise argparse.ArgumentTypeError(f"'{text}' cannot name a folder here: use letters, digits, _ . + and -")
    return text


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(map(_name, text.replace(",", " ").split() or [text])))


def _factors(text: str) -> list[float]:
    try:
        factors = [float(word) for word in text.replace(",", " ").split()]
        if all(0.5 <= factor <= 2 for factor in factors):
            return factors
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'expected factors from 0.5 to 2, such as "0.9 1.0 1.1", not "{text}"')
