"""Running the stages in order."""

import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

from espnet_avsr.config.files import find_config, load_config
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import duration
from espnet_avsr.recipe import dump_stages, lm_stages, train_stages
from espnet_avsr.recipe.data_stage import prepare_data
from espnet_avsr.recipe.decode_stage import decode
from espnet_avsr.recipe.held_out import HeldOut
from espnet_avsr.recipe.pack_stage import pack
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.score_stage import score
from espnet_avsr.recipe.step import Step, say, stamp_of

type Steps = Callable[[Plan], Iterator[Step]]


def _read_corpus(plan: Plan) -> Iterator[Step]:
    if plan.run.data_script is None:
        prepare_data(plan.work, plan.corpus, plan.run.nj)
    else:
        options = {"workdir": plan.work.root, "nj": plan.run.nj, **asdict(plan.corpus)}
        arguments = [f"--{name}={value}" for name, value in options.items() if value is not None]
        status = subprocess.run(["bash", plan.run.data_script, *arguments], check=False).returncode
        if status == USER_ERROR_STATUS:  # it has said why
            raise SystemExit(status)
        if status:
            raise UserError(f"{shown(plan.run.data_script)} failed with exit status {status}")
    return iter(())


STAGES: dict[int, tuple[str, Steps]] = {
    1: ("read the corpus", _read_corpus),
    2: ("speed perturbation", dump_stages.perturb_speed),
    3: ("sound and lip crops", dump_stages.extract_clips),
    4: ("leave out what cannot be trained on", dump_stages.select_utterances),
    5: ("token list", dump_stages.list_tokens),
    6: ("language model statistics", lm_stages.collect_lm_stats),
    7: ("language model training", lm_stages.train_lm),
    8: ("language model perplexity", lm_stages.measure_perplexity),
    9: ("word n-gram", lm_stages.build_ngram),
    10: ("shapes and frozen features", train_stages.collect_stats),
    11: ("train", train_stages.train),
    12: ("decode", decode),
    13: ("score", score),
    14: ("pack", pack),
}
# The stages whose output must be current when a run starts after them, and the later stages that read it. The user
# may have made or edited stage 1's, stage 11 remakes stage 10's, and stage 12 asks only for a checkpoint.
_READ_BY = {
    **dict.fromkeys([2, 3, 4, 5], STAGES),
    6: (7,),
    7: (8, 12, 13, 14),
    9: (12, 13, 14),
    12: (13, 14),
    13: (14,),
}


def run_recipe(plan: Plan) -> None:
    wanted = [number for number in STAGES if plan.run.stage <= number <= plan.run.stop_stage]
    plan.check_sets()
    if 11 not in wanted:
        plan.run = plan.run.for_submitting()
    with plan.work.locked():
        for number, readers in _READ_BY.items():
            if number < wanted[0] and any(later in readers and _is_on(plan, later) for later in wanted):
                _require(plan, number)
        check_configs(plan, wanted)
        with connected(plan):
            run_stages(plan, wanted)


def run_stages(plan: Plan, numbers: Iterable[int]) -> None:
    for number in numbers:
        title, steps = STAGES[number]
        print(f"Stage {number}: {title}{'' if _is_on(plan, number) else ' is off'}", flush=True)
        started = time.monotonic()
        for step in steps(plan):
            step.run()
        plan.work.remember_dump(plan.dump, number)
        if (seconds := time.monotonic() - started) >= 5:
            say(f"took {duration(seconds)}")


@contextmanager
def connected(plan: Plan) -> Iterator[None]:
    """Gives the plan the cluster that `--scheduler` names, if any: an address, or a config for Slurm."""
    from espnet_avsr.runtime.cluster import cluster

    named = plan.run.scheduler
    settings = load_config(find_config(Path(named))) if named and named.endswith((".yaml", ".yml")) else named
    with nullcontext() if settings is None else cluster(settings) as plan.cluster:
        yield


def _is_on(plan: Plan, number: int) -> bool:
    if number == 9:
        return lm_stages.has_ngram(plan)
    return bool(plan.dump.speed_perturb_factors) if number == 2 else plan.run.use_lm or number not in (6, 7, 8)


def _require(plan: Plan, number: int) -> None:
    for step in STAGES[number][1](plan):
        if not step.is_current():
            state = "was made from other data or options" if stamp_of(step.folder) else "has not been made yet"
            raise UserError(f"{shown(step.folder)} {state}: run from --stage {number}")


def check_configs(plan: Plan, wanted: list[int]) -> None:
    """Say what will be trained, and find the configs' mistakes now, not after hours of cropping."""
    training = bool({10, 11} & set(wanted)) and not train_stages.is_trained(plan)
    if 12 in wanted:
        _check_decoding(plan, training)
    if not training:
        return
    from espnet_avsr.runtime.device import choose_device, describe_device

    if not plan.run.scheduler and plan.run.ngpu is None:
        choose_device(plan.run.device)
    if plan.run.use_lm and 7 in wanted:
        from espnet_avsr.train.lm_training import LmTraining

        LmTraining(lm_stages.lm_config(plan), plan.run.ngpu)
    print(f"Training {shown(plan.config_file)} on {describe_device(plan.run.ngpu)}", flush=True)
    model = plan.training  # may download pretrained weights
    size = f"{model.parameters / 1e6:.1f} M parameters, {model.trained_parameters / 1e6:.1f} M of them trained"
    say(size + ", in bf16" * model.bf16 + f", on {model.gpus} of the GPUs" * (model.gpus > 1))
    if model.transferred:
        say(f"{model.transferred.taken} of its {model.transferred.total} trained tensors start from --pretrained_model")
    if not model.gpus and model.parameters > 50e6:
        say("That is very slow without a GPU; --asr_config conf/tuning/train_small.yaml suits a CPU.")


def _check_decoding(plan: Plan, before_training: bool) -> None:
    if (plan.run.lm or plan.run.lexicon) and not plan.searches_words:
        raise UserError("--lm and --lexicon need the ngram search: give --inference_config conf/decode_ngram.yaml")
    search = plan.search.get("search", "joint")
    for option, used in (("use_lm", search == "joint"), ("use_ngram", search == "ngram" and not plan.run.lm)):
        if getattr(plan.run, option) and not used:
            print(f"The language model of --{option} is not used in this run's search; --inference_config chooses it")
    for name in plan.run.test_sets:
        HeldOut(plan, name).recordings("reverb")
        HeldOut(plan, name).recordings("noise")
    if before_training:
        from espnet_avsr.search.options import SearchOptions

        SearchOptions.of(plan.search)
        for name in plan.run.test_sets:
            HeldOut(plan, name).check_noise_is_new(trained=False)
