"""Commands that should feel instant. The tests check that none of them imports torch."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from bench_setup import Row, command


def measure(scratch: Path) -> Iterator[Row]:
    run = ["run", "--workdir", scratch, "--asr_args", "--max_epoch 1"]
    command(*run)
    text = scratch / "data" / "test" / "text"
    script = ["--data_script", Path(__file__).resolve().parents[2] / "local" / "data.sh"]
    cases: dict[str, Sequence[object]] = {
        "`--help`": ["--help"],
        "`run --help`": ["run", "--help"],
        "`normalize`, one line": ["normalize"],
        "`score`, 72 utterances": ["score", text, text],
        "`run` on the demo with nothing to do": run,
        "the same through `local/data.sh`, as `run.sh` does it": [*run, *script],
    }
    for name, words in cases.items():
        seconds = median(command(*words).seconds for _ in range(5))
        yield Row(name, f"{seconds:.2f} s", "under 1 s", seconds < 1)
    videos = sorted((scratch / "data" / "local" / "demo").glob("*/001.mp4"))
    model = next(scratch.glob("exp/asr_train_*"))
    for files in (videos[:1], videos):
        yield Row(
            f"`transcribe`, {len(files)} of the demo's clips",
            f"{command('transcribe', *files, '--model', model).seconds:.1f} s",
        )
