"""Commands that should feel instant. The tests check that none of them imports torch."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from bench_setup import Row, command, data_folder, sized

from espnet_avsr.io.files import read_text
from espnet_avsr.io.tables import write_table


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
        seconds = median(command(*words).seconds for _ in range(sized(5)))
        yield Row(name, f"{seconds:.2f} s", "under 1 s", seconds < 1)
    yield _compare(scratch)


def _compare(scratch: Path) -> Row:
    """Real sentences, against copies that lack every fifth or sixth word."""
    sentences = read_text(data_folder() / "text" / "kk_news.txt").splitlines()[::5][:4000]
    for name, every in {"ref": 1000, "a": 5, "b": 6}.items():
        kept = [[word for n, word in enumerate(text.split(), 1) if n % every] for text in sentences]
        write_table(scratch / name, {f"u{number}": " ".join(words) for number, words in enumerate(kept)})
    seconds = median(command("compare", scratch / "ref", scratch / "a", scratch / "b").seconds for _ in range(sized(3)))
    return Row("`compare`, 4,000 utterances", f"{seconds:.2f} s", "under 2 s", seconds < 2)
