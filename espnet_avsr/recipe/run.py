"""Running the stages in order."""

import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict

from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import duration
from espnet_avsr.recipe import dump_stages, result_stages, train_stages
from espnet_avsr.recipe.data_stage import prepare_data
from espnet_avsr.recipe.plan import Plan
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


STAGES: dict[int, tuple[str, Steps | None]] = {
    1: ("read the corpus", _read_corpus),
    2: ("speed perturbation", dump_stages.perturb_speed),
    3: ("sound and lip crops", dump_stages.extract_clips),
    4: ("leave out what cannot be trained on", dump_stages.select_utterances),
    5: ("token list", dump_stages.list_tokens),
    6: ("language model statistics", None),
    7: ("language model training", None),
    8: ("language model perplexity", None),
    9: ("word n-gram", None),
    10: ("shapes and frozen features", train_stages.collect_stats),
    11: ("train", train_stages.train),
    12: ("decode", result_stages.decode),
    13: ("score", result_stages.score),
}
# The stages whose output must be current when a run starts after them. The user may have made or edited stage 1's,
# stage 11 remakes stage 10's, and stage 12 asks only for a checkpoint.
_CHECKED = (2, 3, 4, 5, 12)


def run_recipe(plan: Plan) -> None:
    wanted = [number for number in STAGES if plan.run.stage <= number <= plan.run.stop_stage]
    with plan.work.locked():
        for number in _CHECKED:
            if number < wanted[0] and any(STAGES[later][1] for later in wanted):
                _require(plan, number)
        _announce(plan, wanted)
        for number in wanted:
            title, steps = STAGES[number]
            off = steps is None or (number == 2 and not plan.dump.speed_perturb_factors)
            print(f"Stage {number}: {title}{' is off' if off else ''}", flush=True)
            started = time.monotonic()
            for step in steps(plan) if steps else ():
                step.run()
            plan.work.remember_dump(plan.dump, number)
            if (seconds := time.monotonic() - started) >= 5:
                say(f"took {duration(seconds)}")


def _require(plan: Plan, number: int) -> None:
    steps = STAGES[number][1]
    for step in steps(plan) if steps else ():
        if not step.is_current():
            state = "was made from other data or options" if stamp_of(step.folder) else "has not been made yet"
            raise UserError(f"{shown(step.folder)} {state}: run from --stage {number}")


def _announce(plan: Plan, wanted: list[int]) -> None:
    """Say what will be trained, and find the configs' mistakes now, not after hours of cropping."""
    if {10, 11} & set(wanted) and not train_stages.is_trained(plan):
        from espnet_avsr.decode.hybrid import SearchOptions
        from espnet_avsr.model.device import describe_device

        SearchOptions.of(plan.search)
        print(f"Training {shown(plan.config_file)} on {describe_device(plan.run.ngpu)}", flush=True)
        training = plan.training  # may download pretrained weights
        size = (
            f"{training.parameters / 1e6:.1f} M parameters, {training.trained_parameters / 1e6:.1f} M of them trained"
        )
        say(size + ", in bf16" * training.bf16 + f", on {training.gpus} of the GPUs" * (training.gpus > 1))
        if not training.gpus and training.parameters > 20e6:
            say("That is very slow without a GPU; --asr_config conf/tuning/train_small.yaml suits a CPU.")
