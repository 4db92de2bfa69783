"""Running the stages in order."""

import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from espnet_avsr.config.files import find_config, load_config
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import duration
from espnet_avsr.recipe import dump_stages, lm_stages, train_stages
from espnet_avsr.recipe.checks import check_configs
from espnet_avsr.recipe.data_stage import prepare_data, refuse_edited_transcripts
from espnet_avsr.recipe.decode_stage import decode
from espnet_avsr.recipe.options import DEFAULT_TEST_SETS
from espnet_avsr.recipe.pack_stage import pack
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.score_stage import score
from espnet_avsr.recipe.step import Step, say, stamp_of

_SECONDS_WORTH_REPORTING = 5
_TRAINING_STAGES = range(6, 12)  # those that --skip_train skips


@dataclass(frozen=True)
class Stage:
    title: str
    steps: Callable[[Plan], Iterator[Step]]
    # A run that skips this stage, and runs one of these, needs this stage's output to be up to date.
    read_by: range | tuple[int, ...] = ()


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
    _drop_absent_default_sets(plan)
    return iter(())


# The user may make or edit stage 1's output, stage 11 remakes stage 10's, and stage 12 needs only a checkpoint.
STAGES = {
    1: Stage("read the corpus", _read_corpus),
    2: Stage("speed perturbation", dump_stages.perturb_speed, range(3, 15)),
    3: Stage("sound and lip crops", dump_stages.extract_clips, range(4, 15)),
    4: Stage("leave out what cannot be trained on", dump_stages.select_utterances, range(5, 15)),
    5: Stage("token list", dump_stages.list_tokens, range(6, 15)),
    6: Stage("language model statistics", lm_stages.collect_lm_stats, (7,)),
    7: Stage("language model training", lm_stages.train_lm, (8, 12, 13, 14)),
    8: Stage("language model perplexity", lm_stages.measure_perplexity),
    9: Stage("word n-gram", lm_stages.build_ngram, (12, 13, 14)),
    10: Stage("shapes and frozen features", train_stages.collect_stats),
    11: Stage("train", train_stages.train),
    12: Stage("decode", decode, (13, 14)),
    13: Stage("score", score, (14,)),
    14: Stage("pack", pack),
}


def run_recipe(plan: Plan) -> None:
    in_range = [number for number in STAGES if plan.run.stage <= number <= plan.run.stop_stage]
    wanted = [number for number in in_range if not _is_skipped(plan, number)]
    if 11 not in wanted:
        plan.run = plan.run.for_submitting()
    plan.check_sets()
    with plan.work.locked():
        plan.work.remember_results(plan.run.asr_exp)
        if plan.run.stage > 1:
            _drop_absent_default_sets(plan)
            refuse_edited_transcripts(plan.work)
        for number in range(1, in_range[0]):
            _require_up_to_date(plan, number, wanted)
        check_configs(plan, wanted)
        with connected(plan):
            for number in in_range:
                if number in wanted:
                    run_stages(plan, [number])
                else:
                    print(f"Stage {number}: {STAGES[number].title} is skipped", flush=True)
                    _require_up_to_date(plan, number, wanted)


def run_stages(plan: Plan, numbers: Iterable[int]) -> None:
    for number in numbers:
        stage = STAGES[number]
        is_on = _is_on(plan, number)
        print(f"Stage {number}: {stage.title}{'' if is_on else ' is off'}", flush=True)
        started = time.monotonic()
        for step in stage.steps(plan) if is_on else ():
            step.run()
        if plan.uses_train_set or number == 3:  # the options of stages 2 and 4 concern the training set alone
            plan.work.remember_dump(plan.dump, number)
        seconds = time.monotonic() - started
        if seconds >= _SECONDS_WORTH_REPORTING:
            say(f"took {duration(seconds)}")


@contextmanager
def connected(plan: Plan) -> Iterator[None]:
    """Gives the plan the cluster that `--scheduler` names, if any: an address, or a config for Slurm."""
    from espnet_avsr.runtime.cluster import cluster

    named = plan.run.scheduler
    settings = load_config(find_config(Path(named))) if named and named.endswith((".yaml", ".yml")) else named
    with nullcontext() if settings is None else cluster(settings) as plan.cluster:
        yield


def _is_skipped(plan: Plan, number: int) -> bool:
    """A downloaded model is not trained, but it can get a word n-gram."""
    if plan.run.download_model and number in (10, 11):
        return True
    return plan.run.skip_train and number in _TRAINING_STAGES


def _is_on(plan: Plan, number: int) -> bool:
    if number == 2:
        return plan.uses_train_set and bool(plan.dump.speed_perturb_factors)
    if number == 5:
        return plan.uses_train_set
    if number in (6, 7, 8):
        return plan.run.use_lm
    return number != 9 or lm_stages.has_ngram(plan)


def _require_up_to_date(plan: Plan, number: int, wanted: list[int]) -> None:
    stage = STAGES[number]
    if not (any(later in stage.read_by and _is_on(plan, later) for later in wanted) and _is_on(plan, number)):
        return
    for step in stage.steps(plan):
        if not step.is_current():
            state = "was made from other data or options" if stamp_of(step.folder) else "has not been made yet"
            fix = f"run from --stage {number}"
            if plan.run.skip_train and number in _TRAINING_STAGES:
                fix = f"run --stage {number} --stop_stage {number} without --skip_train"
            elif plan.run.skip_data_prep and number < _TRAINING_STAGES[0]:
                fix += " without --skip_data_prep"
            raise UserError(f"{shown(step.folder)} {state}: {fix}")


def _drop_absent_default_sets(plan: Plan) -> None:
    """A corpus that is only for scoring may have a test set and no dev set."""
    if plan.run.test_sets == DEFAULT_TEST_SETS and not plan.uses_train_set:
        present = [name for name in DEFAULT_TEST_SETS if (plan.work.data / name).is_dir()]
        plan.run = replace(plan.run, test_sets=present or DEFAULT_TEST_SETS)
