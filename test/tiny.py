"""Small models, clips and media files for the tests."""

from pathlib import Path

import av
import numpy as np
import torch

from espnet_avsr.media.clip import Clip
from espnet_avsr.model.config import SHIPPED, find_config, load_config, merged

ROOT = Path(__file__).resolve().parents[1]
SMALL = ["--asr_config", "conf/tuning/train_small.yaml", "--nj", "1"]
QUICK = "--use_matplotlib false --max_epoch"
TINY = [*SMALL, "--asr_args", f"{QUICK} 2"]
TRAIN_CONFIGS = sorted(SHIPPED.rglob("train_*.yaml"))
TOKENS = ["<blank>", "<unk>", *"абвгдежзик", "<space>", "<sos/eos>"]


def config_of(name, towers=None, audio="hubert", **changes):
    config = load_config(find_config(Path(name)))
    for branch in config["frontend_conf"].values():
        if branch and branch["type"] == "wav2vec2":
            branch["name"] = towers[audio]
        if branch and branch["type"] == "vit":
            branch.update(name=towers["vit"], image_size=48)
    return merged(config, changes)


def model_of(name, towers=None, audio="hubert", **changes):
    from espnet_avsr.model.build import build_model

    torch.manual_seed(0)
    return build_model({**config_of(name, towers, audio, **changes), "token_list": TOKENS})


def random_clip(model, samples, frames, seed=0, faceless=slice(0)):
    rng, video = np.random.default_rng(seed), model.frontend.video
    sound = rng.normal(0.3, 0.1 + seed, samples).astype(np.float32)
    if video is None or not frames:
        return Clip(sound)
    face = np.ones(frames, bool)
    face[faceless] = False
    side, channels = video.pixels.size, 1 if video.pixels.grey else 3
    return Clip(sound, rng.integers(0, 256, (frames, side, side, channels), np.uint8), face)


def frames_of(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def write_video(path, images, rate=25, codec="libx264", pix_fmt="yuv420p", prepare=None, **colour):
    with av.open(str(path), "w") as container:
        options = {"crf": "12", "preset": "ultrafast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate, options, width=images[0].shape[1], height=images[0].shape[0])
        stream.codec_context.pix_fmt = pix_fmt
        if prepare:
            prepare(stream)
        for image in images:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image)).reformat(format=pix_fmt, **colour)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
