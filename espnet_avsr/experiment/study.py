"""Running a study: the shared stages once, then stages 11 to 13 for each system and seed."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from espnet_avsr.experiment.worker import OWN_STAGES, run_apart, stop_all
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.recipe.lm_stages import has_ngram
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.run import check_configs, connected, run_stages
from espnet_avsr.recipe.score_stage import write_tables
from espnet_avsr.runtime.parallel import cores, parallel_map


@dataclass(frozen=True)
class Run:
    system: str
    seed: int
    plan: Plan
    log: Path

    def __str__(self) -> str:
        return f"{self.system}, seed {self.seed}"


def run_study(runs: list[Run], at_once: int) -> dict[str, UserError]:
    """Returns why each run that failed did so. The caller holds the work folder's lock.

    Stages run on copies of the plans, since a plan keeps the model that it has built.
    """
    systems, failed = {run.system: run.plan for run in runs if run.seed == runs[0].seed}, {}
    for plan in systems.values():
        check_configs(replace(plan), [7, 10, *OWN_STAGES])
    with connected(first := replace(runs[0].plan)):
        run_stages(first, range(1, 5))
        for name, plan in systems.items():
            print(f"\n{name}", flush=True)
            stages = [5, *[6, 7, 8] * plan.run.use_lm, *[9] * has_ngram(plan), 10]
            run_stages(replace(plan, cluster=first.cluster), stages)
        if first.cluster or at_once > 1:
            print(f"\nEach run's output goes to {shown(runs[0].log.parent)}", flush=True)
        if first.cluster:
            errors = parallel_map(partial(_on_a_worker, Path.cwd()), runs, first.cluster, "runs")
        else:
            errors = _side_by_side(runs, at_once) if at_once > 1 else parallel_map(_here, runs, 1, "runs")
        for number, (run, error) in enumerate(zip(runs, errors, strict=True), 1):
            print(f"Run {number} of {len(runs)} ({run}): {f'failed: {error}' if error else 'done'}", flush=True)
            if error:
                failed[str(run)] = error
            else:
                write_tables(run.plan)
    return failed


def _here(run: Run) -> None:
    print(f"\n{run}", flush=True)
    run_stages(replace(run.plan), OWN_STAGES)


def _on_a_worker(folder: Path, run: Run) -> None:
    run_apart(run.plan, run.log, folder, {})


def _side_by_side(runs: list[Run], count: int) -> Iterator[UserError | None]:
    """Each of `count` runs at once gets its part of the cores, and one of the GPUs."""
    from espnet_avsr.runtime.device import gpus_to_use

    gpus, places = gpus_to_use(runs[0].plan.run.ngpu), SimpleQueue[int]()
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    for place in range(count):
        places.put(place)

    def in_a_free_place(run: Run) -> None:
        place, plan = places.get(), replace(run.plan, run=replace(run.plan.run, ngpu=min(gpus, 1)))
        own = {"CUDA_VISIBLE_DEVICES": names[place % gpus]} if gpus else {}
        try:
            run_apart(plan, run.log, Path.cwd(), {"OMP_NUM_THREADS": str(max(1, cores() // count)), **own})
        finally:
            places.put(place)

    with ThreadPoolExecutor(count) as threads:
        try:
            yield from parallel_map(in_a_free_place, runs, threads, "runs")
        finally:
            stop_all()
