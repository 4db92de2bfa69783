"""The paper's model on twenty GRID clips, with and without the cache of its frozen ViT's features."""

from collections.abc import Iterator
from pathlib import Path

from bench_setup import Row, command, grid_sample, ratio
from espnet2.train.reporter import Reporter

from espnet_avsr.nn.checkpoint import read_checkpoint

# wav2vec2-base has HuBERT base's shape. With a short warm-up the loss moves, so that its agreement means something.
_ARGS = "--frontend_conf audio.name=facebook/wav2vec2-base-960h --max_epoch 2 --scheduler_conf warmup_steps=2"


def measure(scratch: Path) -> Iterator[Row]:
    options = [*grid_sample(scratch / "grid", 20), "--workdir", scratch, "--roi_size", 224, "--stop_stage", 11]
    epochs = []
    for cached in ("false", "true"):
        command("run", *options, "--asr_tag", cached, "--asr_args", f"{_ARGS} --feature_cache {cached}")
        reporter = Reporter()
        reporter.load_state_dict(read_checkpoint(scratch / "exp" / f"asr_{cached}" / "checkpoint.pth")["reporter"])
        epochs.append(reporter.stats[2])
    live, cached_seconds = (sum(epoch[part]["time"].total_seconds() for part in ("train", "valid")) for epoch in epochs)
    yield ratio("second epoch, ViT run on every step", live, cached_seconds, 10)
    losses = [epoch["train"]["loss"] for epoch in epochs]
    yield Row(
        "… its loss", f"{losses[0]:.3f} against {losses[1]:.3f}", "within 0.1%", abs(losses[0] / losses[1] - 1) < 1e-3
    )
