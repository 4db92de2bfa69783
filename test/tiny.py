"""Small models, clips and media files for the tests."""

from pathlib import Path

import av
import numpy as np
import torch

from espnet_avsr.config.files import SHIPPED, find_config, load_config, merged
from espnet_avsr.media.clip import Clip
from espnet_avsr.store.folder import pretrained_confs

ROOT = Path(__file__).resolve().parents[1]
SMALL = ["--asr_config", "conf/tuning/train_small.yaml", "--nj", "1"]
QUICK = "--use_matplotlib false --max_epoch"
TINY = [*SMALL, "--asr_args", f"{QUICK} 2"]
NOT_HYBRID = {*SHIPPED.rglob("train_*whisper*.yaml"), *SHIPPED.rglob("train_lips_*.yaml"), SHIPPED / "train_lm.yaml"}
TRAIN_CONFIGS = sorted(
    set(SHIPPED.rglob("train_*.yaml")) - NOT_HYBRID | {SHIPPED / "tuning/train_whisper_encoder.yaml"}
)
TOKENS = ["<blank>", "<unk>", *"абвгдежзик", "<space>", "<sos/eos>"]


def config_of(name, towers=None, audio="hubert", **changes):
    config = load_config(find_config(Path(name)))
    for key, branch in pretrained_confs(config).items():
        own = "whisper" if branch.get("type") == "whisper" else audio
        branch.update({"name": towers["vit"], "image_size": 48} if key == "video" else {"name": towers[own]})
    if (config["frontend_conf"].get("video") or {}).get("type") == "resnet":
        config["frontend_conf"]["video"].update(image_size=32, channels=[8, 16])
    if config.get("encoder") == "avhubert":
        small = {"output_size": 32, "attention_heads": 2, "linear_units": 32, "num_blocks": 2}
        config = merged(config, {"encoder_conf": small, "pretrain_conf": {"clusters": [8, 12], "max_epoch": 1}})
    return merged(config, changes)


def model_of(name, towers=None, audio="hubert", **changes):
    from espnet_avsr.models.families import untrained_model

    torch.manual_seed(0)
    return untrained_model({**config_of(name, towers, audio, **changes), "token_list": TOKENS}).build_network()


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
