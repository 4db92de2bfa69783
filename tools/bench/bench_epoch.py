"""The paper's model on twenty GRID clips, with and without the caches of its frozen layers' features."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bench_setup import Row, command, grid_sample, ratio
from espnet2.train.reporter import Reporter

from espnet_avsr.nn.checkpoint import read_checkpoint

# wav2vec2-base has HuBERT base's shape. With a short warm-up the loss moves, so that its agreement means something.
_ARGS = "--frontend_conf audio.name=facebook/wav2vec2-base-960h --max_epoch 2 --scheduler_conf warmup_steps=2"
_NO_AUDIO_CACHE = "--augment_conf noise_probability=1.0e-12"  # no noise is ever drawn, but the sound is not cached
_SMALL_CROPS = "--frontend_conf video.image_size=48"  # the cached features have the same size, and are made sooner


def measure(scratch: Path) -> Iterator[Row]:
    options = [*grid_sample(scratch / "grid", 20), "--roi_size", 224, "--stop_stage", 11]
    yield from compare("the ViT", scratch / "video", options, "--feature_cache false", _NO_AUDIO_CACHE, 10)
    no_cache = f"{_SMALL_CROPS} {_NO_AUDIO_CACHE}"
    yield from compare("the lower audio layers", scratch / "audio", options, no_cache, _SMALL_CROPS, 2)


def compare(part: str, work: Path, options: Sequence[object], live: str, cached: str, target: int) -> Iterator[Row]:
    """`live` and `cached` are the changes to the config."""
    seconds, losses = [], []
    for tag, arguments in {"live": live, "cached": cached}.items():
        command("run", *options, "--workdir", work, "--asr_tag", tag, "--asr_args", f"{_ARGS} {arguments}")
        reporter = Reporter()
        reporter.load_state_dict(read_checkpoint(work / "exp" / f"asr_{tag}" / "checkpoint.pth")["reporter"])
        epoch = reporter.stats[2]
        seconds.append(sum(epoch[subset]["time"].total_seconds() for subset in ("train", "valid")))
        losses.append(epoch["train"]["loss"])
    yield ratio(f"second epoch, with {part} cached", seconds[0], seconds[1], target)
    agrees = abs(losses[0] / losses[1] - 1) < 1e-3
    yield Row("… its loss", f"{losses[1]:.3f} against {losses[0]:.3f}", "within 0.1%", agrees)
