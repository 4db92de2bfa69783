"""AV-HuBERT's pretraining on the training clips: cluster their frames, and predict masked frames' clusters."""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, atomic_folder
from espnet_avsr.io.progress import progress
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.media.spectrum import STEP_MS, cepstra
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.nn.encoders.avhubert import STEPS_PER_FRAME
from espnet_avsr.runtime.device import device_for
from espnet_avsr.train.arguments import set_data
from espnet_avsr.train.dataset import ClipDataset
from espnet_avsr.train.launch import train
from espnet_avsr.train.settings import TaskSettings
from espnet_avsr.train.task import AvsrTask

_UTTERANCES_CLUSTERED = 1000


@dataclass(frozen=True)
class Pretraining:
    """The keys of `pretrain_conf`. The first round clusters cepstra, and each later one the model's middle layer."""

    clusters: tuple[int, ...] = (100, 500)  # for each round
    max_epoch: int = 20  # of each round
    audio_mask: float = 0.8
    video_mask: float = 0.3

    def __post_init__(self) -> None:
        if min(*self.clusters, self.max_epoch) < 1 or not 0 < self.audio_mask + self.video_mask <= 2:
            raise ValueError("clusters and max_epoch must be at least 1, and the masks shares that are not both 0")

    def run(self, args: argparse.Namespace, stats: Path, folder: Path, gpus: int, say: Callable[[str], None]) -> Path:
        """Returns the file of the last round's weights. A round's clusters and checkpoints are deleted when it ends."""
        settings = TaskSettings.of(args)
        of_a_round = {"max_epoch": self.max_epoch, "keep_nbest_models": 1, "patience": None, "num_att_plot": 0}
        args = argparse.Namespace(**vars(args) | of_a_round | {"best_model_criterion": [["valid", "loss", "min"]]})
        for number, clusters in enumerate(self.clusters, 1):
            work, weights = folder / str(number), folder / f"{number}.pth"
            if not weights.exists():
                say(f"pretraining, round {number} of {len(self.clusters)}: {clusters} clusters")
                if not (work / "clusters").exists():
                    with atomic_folder(work / "clusters") as partial:
                        _write_clusters(settings.added_to(args), stats, partial, clusters, gpus)
                task = {"clusters": clusters, "audio_mask": self.audio_mask, "video_mask": self.video_mask}
                own = replace(settings, masked_prediction=task).added_to(args)
                set_data(own, work / "clusters", "speech_shape")
                train(AvsrTask, own, work, gpus, say)
                state = read_checkpoint(work / "valid.loss.ave.pth")
                shutil.copy(work / "train.log", folder / f"{number}.log")
                with atomic_file(weights) as partial:
                    torch.save(
                        {k.removeprefix("model."): v for k, v in state.items() if k.startswith("model.")}, partial
                    )
            shutil.rmtree(work, ignore_errors=True)
            settings = replace(settings, pretrained_weights=str(weights))
        return weights


def _write_clusters(args: argparse.Namespace, stats: Path, folder: Path, clusters: int, gpus: int) -> None:
    """A copy of stage 10's tables, with a cluster for each frame in place of the tokens."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    settings = TaskSettings.of(args)
    features_of = _middle_layer(args, device_for(gpus)) if settings.pretrained_weights else _cepstra
    means = make_pipeline(StandardScaler(), MiniBatchKMeans(clusters, batch_size=4096, random_state=args.seed))
    pixels = settings.pixels if settings.pretrained_weights else None
    features = Path(settings.video_features) if settings.video_features else None
    for part in ("train", "valid"):
        shutil.copytree(stats / part, folder / part)
        clips = ClipDataset(stats / part, pixels, features, None, 0)
        keys = sorted(read_table(stats / part / "token_int"), key=digest)
        sample = keys[:_UTTERANCES_CLUSTERED] if part == "train" else []
        known = {key: features_of(clips.clip(key)) for key in sample}
        if known:
            if sum(map(len, known.values())) < clusters:
                raise UserError(f"config key pretrain_conf.clusters: too few frames with sound for {clusters} clusters")
            means.fit(np.concatenate([frames for frames in known.values() if len(frames)]))
        labels = {}
        for key in progress(keys, len(keys), f"clustering {part}"):
            frames = known[key] if key in known else features_of(clips.clip(key))
            labels[key] = " ".join(map(str, means.predict(frames) if len(frames) else [-1]))
        write_table(folder / part / "token_int", labels)


def _cepstra(clip: Clip) -> np.ndarray:
    stride = 1000 // (FRAME_RATE * STEP_MS)
    return cepstra(clip.sound)[stride // 2 :: stride]


def _middle_layer(args: argparse.Namespace, device: torch.device) -> Callable[[Clip], np.ndarray]:
    model = AvsrTask.build_model(args).to(device).eval()

    @torch.inference_mode()
    def features_of(clip: Clip) -> np.ndarray:
        streams, lengths = model.streams(**batch_clips([clip], device))
        layer_outputs = model.encoder.layer_outputs(streams, int(lengths[0]), True)
        return layer_outputs[(len(layer_outputs) - 1) // 2][0, ::STEPS_PER_FRAME].cpu().numpy()

    return features_of
