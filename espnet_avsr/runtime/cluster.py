"""A Dask cluster as an executor: one that is already running, or one whose workers we submit to Slurm."""

import logging
import subprocess
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any

from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.extras import require

_CONNECT_SECONDS = 10


@contextmanager
def cluster(scheduler: str | Mapping[str, Any]) -> Iterator[Executor]:
    """`scheduler` is an address, or the arguments of dask-jobqueue's SLURMCluster with a number of `jobs`."""
    require("dask_jobqueue", "cluster", "--scheduler")
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        try:
            address = scheduler if isinstance(scheduler, str) else _start_slurm_cluster(dict(scheduler), stack)
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UserError(f"--scheduler: no cluster could be reached or started: {first_line(error)}") from None
        if not client.nthreads():
            print("Waiting for the cluster's first worker", flush=True)
            client.wait_for_workers(1)
        yield client.get_executor(pure=False)


def _start_slurm_cluster(settings: dict[str, Any], stack: ExitStack) -> Any:
    """Listens on loopback unless the settings name an `interface`, because whoever reaches Dask can run code."""
    from dask_jobqueue import SLURMCluster

    jobs = settings.pop("jobs", 1)
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    worker = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *settings.pop("worker_extra_args", [])]
    if not settings.get("interface"):
        scheduler["host"] = "127.0.0.1"
        worker = ["--host", "127.0.0.1", *worker]
    scheduler |= settings.pop("scheduler_options", {})
    slurm = stack.enter_context(SLURMCluster(scheduler_options=scheduler, worker_extra_args=worker, **settings))
    # Dask would only log a job that Slurm refuses, and then wait for it forever.
    trial = subprocess.run(["sbatch", "--test-only"], input=slurm.job_script(), capture_output=True, text=True)
    if trial.returncode:
        raise RuntimeError(trial.stderr)
    slurm.scale(jobs=jobs)
    return slurm
