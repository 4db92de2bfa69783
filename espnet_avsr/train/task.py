"""The ESPnet task: our model and clips under ESPnet's options, batching and trainer."""

import argparse
from pathlib import Path
from typing import Any

import humanfriendly

from espnet_avsr.augment.training import Augmentation
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.models.avhubert import MaskedPrediction
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.store.build import PARTS, build_model
from espnet_avsr.store.transfer import start_from, start_head
from espnet_avsr.train.dataset import ClipDataset, collate
from espnet_avsr.train.espnet_tasks import AbsTask, IteratorOptions
from espnet_avsr.train.trainer import AvsrTrainer


class AvsrTask(AbsTask):
    """Built on AbsTask, not ASRTask, so that an option that would have no effect here is an unknown key."""

    trainer = AvsrTrainer

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        for key in PARTS:
            parser.add_argument(f"--{key}")
        for key in [*PARTS, "model", "ctc", "augment", "pretrain"]:
            parser.add_argument(f"--{key}_conf", default={})
        parser.add_argument("--feature_cache", default=True)
        parser.set_defaults(use_tensorboard=False, num_att_plot=0, batch_type="sorted", unused_parameters=True)
        parser.set_defaults(fold_length=[80_000])  # as asr.sh passes it, for `batch_type: folded`

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> Any:
        model: Any = build_model(vars(args))
        getattr(model, "frontend", model).cpu_bf16 = args.cpu_bf16
        start_head(model)
        if args.pretrained_model:
            start_from(model, Path(args.pretrained_model))
        if args.pretrained_weights:
            model.load_state_dict(read_checkpoint(Path(args.pretrained_weights)))
        return MaskedPrediction(model, **args.masked_prediction) if args.masked_prediction else model

    @classmethod
    def build_dataset(cls, args: argparse.Namespace, iter_options: IteratorOptions, keys_to_load: Any = None) -> Any:
        return ClipDataset(
            Path(iter_options.shape_files[0]).parent,
            args.pixels and Pixels(**args.pixels),
            args.feature_dir and Path(args.feature_dir),
            Augmentation(**args.augment_conf or {}) if iter_options.train else None,
            humanfriendly.parse_size(f"{args.max_cache_size}"),
        )

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> Any:
        return collate

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> None:
        """The dataset hands out clips that are ready."""

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ("text",)

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return "speech", "video"
