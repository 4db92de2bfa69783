"""The options that `run` and `experiment` share."""

import argparse
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.cli import data
from espnet_avsr.cli.parser import Parser, absolute, at_least, existing_file
from espnet_avsr.io.errors import UserError
from espnet_avsr.recipe.options import LAST_STAGE, CorpusOptions, DumpOptions, RunOptions
from espnet_avsr.runtime.device import use_only_gpu

if TYPE_CHECKING:
    from espnet_avsr.recipe.plan import Plan


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    data.add_arguments(parser)
    add("--expdir", type=absolute, help="holds the models and results (default: exp in the work folder)")
    add("--data_script", type=absolute, help="a script that does stage 1 (run.sh passes local/data.sh)")
    add("--train_set", type=folder_name, help="default: train")
    add("--valid_set", type=folder_name, help="default: dev")
    add("--test_sets", type=_names, help='default: "dev test"; a name such as test_babble_0dB corrupts a set')
    add("--noise_folder", type=absolute, help="recordings for sets such as test_noise_0dB")
    add("--rir_folder", type=absolute, help="room impulse responses for sets such as test_reverb")
    add("--noise_seed", type=at_least(0), help="draws other corruptions (default: 0)")
    add("--speed_perturb_factors", type=_factors, help='such as "0.9 1.0 1.1" (default: none)')
    parser.add_roi_size(default=None)
    add_switch(parser, "--sync", "true corrects sound that is over 40 ms off the lips")
    add("--min_wav_duration", type=float, help="shorter training utterances are left out (default: 0.3 s)")
    add("--max_wav_duration", type=float, help="longer training utterances are left out (default: 20 s)")
    add("--token_type", choices=["char", "bpe"], help="default: char")
    add("--nbpe", type=at_least(1), help="the size of a BPE token list (default: 200)")
    add("--bpemode", choices=["bpe", "unigram"], help="default: bpe")
    add_switch(parser, "--use_lm", "true trains a neural LM and decodes with it")
    add("--lm_config", type=Path, help="default: conf/train_lm.yaml")
    add("--lm_args", help='changes to it, such as "--max_epoch 5"')
    add("--lm_train_text", type=existing_file, nargs="+", help="more text for either LM, a sentence on each line")
    add_switch(parser, "--use_ngram", "true builds a word n-gram and decodes with it")
    add("--ngram_num", type=int, choices=range(2, 7), help="its order (default: 3)")
    add("--lm", type=existing_file, help="decode with your own word n-gram: ARPA or KenLM's binary")
    add("--lexicon", type=existing_file, help="its words, with or without spellings; a binary model needs them")
    add("--asr_config", type=Path, help="default: conf/train_avsr.yaml; on the demo, conf/tuning/train_small.yaml")
    add("--asr_args", help='changes to it, such as "--max_epoch 5 --optim_conf lr=0.001"')
    add("--pretrained_model", type=absolute, help="a pack or exp/asr_<tag> to start from, with any token list")
    add("--inference_config", type=Path, help="default: conf/decode_avsr.yaml; with an n-gram, decode_ngram.yaml")
    add("--inference_args", help='changes to it, such as "--beam_size 5" or "--without video"')
    add("--inference_asr_model", help="a checkpoint of the experiment (default: the average of the best)")
    add("--inference_nj", type=at_least(1), help="processes that decode, each with its share of the cores (default: 1)")
    add("--ngpu", type=at_least(0), help="GPUs of each node (default: all that the machine has)")
    parser.add_device()
    add("--scheduler", help="spread the work over Dask: a scheduler's address, or a config such as conf/slurm.yaml")


def add_switch(parser: Parser, option: str, description: str) -> None:
    """An option that takes true or false, as in ESPnet. Alone, it means true."""
    parser.add_argument(option, type=_boolean, nargs="?", const=True, help=description)


def plan_of(args: argparse.Namespace) -> "Plan":
    from espnet_avsr.recipe.plan import Plan
    from espnet_avsr.recipe.workdir import Workdir

    run = _with_device(RunOptions(**data.given(args, RunOptions)))
    work = Workdir(args.workdir, args.expdir)
    corpus = work.corpus_options(data.given(args, CorpusOptions), run.stage)
    # Scoring a named model takes the stored clips as they are, so that it does not outdate the user's experiments.
    dump = work.dump_options(data.given(args, DumpOptions), LAST_STAGE if run.names_its_model else run.stage)
    return Plan(work, corpus, dump, run)


def settle_crops(plans: list["Plan"], given: int | None) -> None:
    """Runs that store crops get the scale that their models read, and with no `--roi_size` the size too."""
    from espnet_avsr.recipe.crop_size import crop_scale, default_roi_size

    if plans[0].run.stage <= 3 <= plans[0].run.stop_stage:
        size, scale = given or default_roi_size(plans), crop_scale(plans)
        for plan in plans:
            plan.dump = replace(plan.dump, roi_size=size, crop_scale=scale)


def _with_device(run: RunOptions) -> RunOptions:
    """Makes `--device` and `--ngpu` agree. Either one decides the other."""
    if run.device is None:
        return run if run.ngpu is None else replace(run, device="cuda" if run.ngpu else "cpu")
    kind, _, index = run.device.partition(":")
    ngpu = run.ngpu
    if kind == "cpu":
        ngpu = 0
    elif index:
        ngpu = 1
    if run.ngpu not in (None, ngpu) or (kind == "cuda" and ngpu == 0):
        raise UserError(f"--device {run.device} and --ngpu {run.ngpu} disagree: give only one of them")
    if index:
        use_only_gpu(int(index))
    return replace(run, device=kind, ngpu=ngpu)


def folder_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", text) or text in ("org", "local", "splits", "token_list"):
        raise argparse.ArgumentTypeError(f"'{text}' cannot name a folder here: use letters, digits, _ . + and -")
    return text


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, not '{text}'")
    return text.lower() == "true"


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(map(folder_name, text.replace(",", " ").replace("−", "-").split() or [text])))


def _factors(text: str) -> list[float]:
    try:
        factors = [float(word) for word in text.replace(",", " ").split()]
        if all(0.5 <= factor <= 2 for factor in factors):
            return factors
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'expected factors from 0.5 to 2, such as "0.9 1.0 1.1", not "{text}"')
