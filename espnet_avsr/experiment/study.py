"""Running a study: the shared stages once, then stages 11 to 13 for each system and seed."""

import os
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from espnet_avsr.io.digest import digests_kept_in
from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.files import shown
from espnet_avsr.recipe.checks import check_configs
from espnet_avsr.recipe.lm_stages import has_ngram
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.run import connected, run_stages
from espnet_avsr.recipe.score_stage import write_tables
from espnet_avsr.runtime.device import gpus_to_use, visible_gpu
from espnet_avsr.runtime.parallel import cores, parallel_map
from espnet_avsr.runtime.processes import run_jobs

_STAGES_OF_EACH_RUN = [11, 12, 13]

type Outcomes = Iterator[tuple[int, UserError | None]]  # the index of a run that has ended, and its error


@dataclass(frozen=True)
class Run:
    system: str
    seed: int
    plan: Plan
    log: Path

    def __str__(self) -> str:
        return f"{self.system}, seed {self.seed}"


def run_study(runs: list[Run], at_once: int) -> dict[str, UserError]:
    """Returns the error of each run that failed. The caller holds the work folder's lock.

    Stages run on copies of the plans, because a plan keeps the model that it has built.
    """
    first_seed = [run for run in runs if run.seed == runs[0].seed]
    systems = {run.system: replace(run.plan, run=run.plan.run.for_submitting()) for run in first_seed}
    for plan in systems.values():
        check_configs(replace(plan), [7, 10, *_STAGES_OF_EACH_RUN])
    failed = {}
    first = replace(runs[0].plan)
    with connected(first):
        run_stages(first, range(1, 5))
        for name, plan in systems.items():
            print(f"\n{name}", flush=True)
            run_stages(replace(plan, cluster=first.cluster), _stages_shared_by_seeds(plan))
        for ended, (index, error) in enumerate(_start(runs, at_once, first.cluster), 1):
            run = runs[index]
            print(f"Run {ended} of {len(runs)} ({run}): {f'failed: {error}' if error else 'done'}", flush=True)
            if error:
                failed[str(run)] = error
            else:
                write_tables(run.plan)
    return failed


def _stages_shared_by_seeds(plan: Plan) -> list[int]:
    stages = [5]
    if plan.run.use_lm:
        stages += [6, 7, 8]
    if has_ngram(plan):
        stages.append(9)
    return [*stages, 10]


def _start(runs: list[Run], at_once: int, cluster: Executor | None) -> Outcomes:
    if not cluster and at_once == 1:
        return enumerate(parallel_map(_run_here, runs, 1, "runs"))
    print(f"\nEach run's output goes to {shown(runs[0].log.parent)}", flush=True)
    if cluster:
        return enumerate(parallel_map(partial(_run_on_worker, Path.cwd()), runs, cluster, "runs"))
    return _run_side_by_side(runs, at_once)


def _run_here(run: Run) -> None:
    print(f"\n{run}", flush=True)
    run_stages(replace(run.plan), _STAGES_OF_EACH_RUN)


def _run_on_worker(folder: Path, run: Run) -> None:
    """In a process of its own, because training seeds the global generators and starts processes."""
    for _, error in run_jobs([partial(_run_with_log, folder, run)], [{}]):
        if error:
            raise error


def _run_side_by_side(runs: list[Run], at_once: int) -> Outcomes:
    """Each of the runs in progress gets its share of the cores, and one of the GPUs."""
    gpus = gpus_to_use(runs[0].plan.run.ngpu)
    environments = [{"OMP_NUM_THREADS": str(max(1, cores() // at_once))} for _ in range(at_once)]
    if gpus:
        for number, environment in enumerate(environments):
            environment["CUDA_VISIBLE_DEVICES"] = visible_gpu(number % gpus)
    jobs = []
    for run in runs:
        plan = replace(run.plan, run=replace(run.plan.run, ngpu=min(gpus, 1)))
        jobs.append(partial(_run_with_log, Path.cwd(), replace(run, plan=plan)))
    return run_jobs(jobs, environments)


def _run_with_log(folder: Path, run: Run) -> None:
    """The whole work of a new process. `folder` is where the user's relative paths start."""
    os.chdir(folder)
    run.log.parent.mkdir(parents=True, exist_ok=True)
    with run.log.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    try:
        with digests_kept_in(run.plan.digests_file):
            run.plan.asr_dir.mkdir(exist_ok=True)
            with FileLock(run.plan.asr_dir / ".lock"):  # two systems may share a model, and a cluster may repeat a run
                run_stages(run.plan, _STAGES_OF_EACH_RUN)
    except Exception as error:  # the other runs go on
        if not isinstance(error, UserError | OSError):
            traceback.print_exc()
        print(f"error: {error}", file=sys.stderr, flush=True)
        raise UserError(f"{first_line(error)} (see {shown(run.log)})") from None
