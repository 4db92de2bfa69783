"""How time and memory grow: with the corpus, and with a recording's length."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
from bench_setup import Row, command, data_folder

from espnet_avsr.corpus.data_dir import read_data_dir, write_data_dir
from espnet_avsr.corpus.demo.generate import generate
from espnet_avsr.corpus.sets import SETS
from espnet_avsr.io.files import read_text
from espnet_avsr.io.tables import write_table
from espnet_avsr.recipe.decode_stage import decode, decode_dir
from espnet_avsr.recipe.dump_stages import extract_clips
from espnet_avsr.recipe.options import CorpusOptions, DumpOptions, RunOptions
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.workdir import Workdir
from espnet_avsr.runtime.parallel import cores

_OPTIONS = ["--asr_config", "train_small", "--asr_args", "--max_epoch 1", "--speed_perturb_factors", "1.0"]
_PAPER_SIZE = 40_000


def measure(scratch: Path) -> Iterator[Row]:
    yield from _tenfold(scratch)
    yield from _paper_size(scratch / "paper", scratch / "1")
    cost = command("roi", _half_an_hour(scratch / "long.mp4"), "--out", scratch / "crops")
    yield Row(
        "cropping 30 minutes of 720p",
        f"{cost.megabytes:.0f} MB, {cost.seconds:.0f} s",
        "under 1 GB",
        cost.megabytes < 1000,
    )


def _tenfold(scratch: Path) -> Iterator[Row]:
    for times in (1, 10):
        generate(scratch / str(times) / "corpus", cores(), speakers=30 * times)
    for stage in (1, 2, 3, 4, 5, 10, 11, 12, 13):
        small, large = (
            command("run", *_at(scratch / size, stage), "--corpus", scratch / size / "corpus", *_OPTIONS)
            for size in ("1", "10")
        )
        measured = f"{small.seconds:.1f} to {large.seconds:.1f} s, {small.megabytes:.0f} to {large.megabytes:.0f} MB"
        met = large.seconds <= 10 * small.seconds and large.megabytes <= 10 * small.megabytes
        yield Row(f"stage {stage}, from 720 to 7,200 clips", measured, "at most tenfold", met)


def _paper_size(work: Path, demo: Path) -> Iterator[Row]:
    """Stages 1, 4, 5 and 13 on real sentences, with all of them scored. Each utterance is a link to one clip."""
    texts = read_text(data_folder() / "text" / "kk_news.txt").splitlines()
    clip = data_folder() / "awkward" / "reference.mp4"
    for number in range(_PAPER_SIZE):
        (folder := work / "corpus" / f"s{number % 271}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.mp4").symlink_to(clip)
        (folder / f"{number}.txt").write_text(texts[number % len(texts)], "utf-8")

    def timed_stage(stage: int) -> Row:
        cost = command("run", *_at(work, stage), "--corpus", work / "corpus", "--test_sets", "all", "--asr_tag", "x")
        measured = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
        return Row(f"stage {stage}, 40,000 utterances", measured, "under 60 s", cost.seconds < 60)

    yield timed_stage(1)
    everything = [u for name in SETS for u in read_data_dir(work / "data" / name, work)]
    write_data_dir(work / "data" / "all", everything)
    # Cropping and decoding are not what is timed. One stored clip stands for all, and the hypotheses are the
    # references with their words shuffled.
    plan = Plan(Workdir(work), CorpusOptions(), DumpOptions(), RunOptions(test_sets=["all"], asr_tag="x"))
    stored = read_data_dir(demo / "dump" / "raw" / "dev", demo)[0].source
    for step in extract_clips(plan):
        rows = [replace(u, source=stored, seconds=5.4) for u in read_data_dir(work / "data" / step.folder.name, work)]
        replace(step, make=partial(write_data_dir, utterances=rows)).run()
    yield timed_stage(4)
    yield timed_stage(5)
    shutil.copytree(next(demo.glob("exp/asr_train_*")), plan.asr_dir)
    rng, words = random.Random(0), {u.id: u.text.split() for u in everything}

    def hypotheses(folder: Path) -> None:
        write_table(folder / "text", {key: " ".join(rng.sample(row, len(row))) for key, row in words.items()})
        shutil.copy(decode_dir(plan) / "test" / "decoding.json", folder)

    replace(next(decode(plan)), make=hypotheses).run()
    yield timed_stage(13)


def _at(work: Path, stage: int) -> list[object]:
    return ["--workdir", work, "--stage", stage, "--stop_stage", stage]


def _half_an_hour(out: Path) -> Path:
    with av.open(str(data_folder() / "awkward" / "small_face_720p.mp4")) as source, av.open(str(out), "w") as target:
        stream = target.add_stream_from_template(picture := source.streams.video[0])
        for repeat in range(600):
            source.seek(0)
            for packet in source.demux(picture):
                if packet.pts is not None and packet.dts is not None:
                    shift = repeat * (picture.duration or 0)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    target.mux(packet)
    return out
