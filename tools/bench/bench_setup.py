"""What the parts of the benchmark share: their data, their rows, and a way to time a command."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter, process_time

# A fresh process reports the command's peak: a child of this one would start at this one's size.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(status)
"""


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    target: str = ""
    met: bool = True


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # of the largest process
    cpu_seconds: float = 0.0


def ratio(work: str, baseline: float, ours: float, target: float, unit: str = "s") -> Row:
    measured = f"{baseline / ours:.1f}× ({baseline:.3g} against {ours:.3g} {unit})"
    return Row(work, measured, f"{target:g}×", baseline / ours >= target)


def timed[T](work: Callable[[], T]) -> tuple[float, T]:
    started = perf_counter()
    result = work()
    return perf_counter() - started, result


def cpu_timed[T](work: Callable[[], T]) -> tuple[float, T]:
    """CPU seconds, which other programs on the machine change far less than they change the time on the clock."""
    started = process_time()
    result = work()
    return process_time() - started, result


def sized(full: int) -> int:
    """So many of a part's `full` inputs, for the share that `--size` asks for."""
    return max(1, round(full * float(os.environ.get("AVSR_BENCH_SIZE", 1))))


def command(*words: object) -> Cost:
    return cost_of(sys.executable, "-m", "espnet_avsr", *words)


def cost_of(*words: object) -> Cost:
    """Run a program, with a line of text on its standard input."""
    line = [sys.executable, "-c", _MEASURE, *map(str, words)]
    with tempfile.TemporaryFile("w+") as log:
        done = subprocess.run(line, input="Ол 1940 жылы келді.", stdout=subprocess.PIPE, stderr=log, text=True)
        if done.returncode:
            log.seek(0)
            sys.exit(log.read())
    seconds, peak, cpu_seconds = map(float, done.stdout.split())
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), cpu_seconds)


def data_folder() -> Path:
    folder = Path(os.environ.get("AVSR_TEST_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
    if not (folder / "grid").is_dir():
        sys.exit(f"error: no benchmark data in {folder}: set AVSR_TEST_DATA (see docs/development.md)")
    return folder.resolve()


def grid_sample(folder: Path, clips: int) -> list[str]:
    """Copy some of GRID's clips into `folder`, and return the options that read them."""
    grid = data_folder() / "grid"
    (folder / "s1").mkdir(parents=True)
    for video in sorted((grid / "s1").iterdir())[::7][:clips]:
        for file in (video, grid / "alignments" / "s1" / f"{video.stem}.align"):
            shutil.copy(file, folder / "s1")
    return ["--corpus", str(folder), "--corpus_layout", "grid", "--lang", "en", "--split", "utterance"]


def grid_model(scratch: Path) -> tuple[Path, Path]:
    """The work folder of the default GRID recipe, and its model. It is trained now unless AVSR_GRID_WORK has it."""
    work = Path(os.environ.get("AVSR_GRID_WORK", scratch / "grid")).resolve()
    config = Path(__file__).resolve().parents[2] / "egs2" / "grid" / "avsr1" / "conf" / "train_grid.yaml"
    options = ["--corpus", data_folder() / "grid", "--corpus_layout", "grid", "--lang", "en", "--split", "utterance"]
    command("run", *options, "--workdir", work, "--asr_config", config, "--stop_stage", 14)
    return work, max(work.glob("exp/asr_train_grid_*/*.zip"), key=lambda pack: pack.stat().st_mtime).parent
