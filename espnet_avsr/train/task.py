"""The ESPnet task: our networks and clips under ESPnet's options, batching and trainer."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import humanfriendly

from espnet_avsr.augment.training import Augmentation
from espnet_avsr.models.families import MODEL_KEYS, family_of, untrained_model
from espnet_avsr.nn.checkpoint import load_init_param, read_checkpoint
from espnet_avsr.nn.ctc_head_file import initialise_head
from espnet_avsr.nn.lip_network import NetworkWithLips
from espnet_avsr.nn.lora import Lora
from espnet_avsr.nn.masked_prediction import MaskedPrediction
from espnet_avsr.store.loader import load_stored
from espnet_avsr.store.transfer import start_from
from espnet_avsr.train.dataset import ClipDataset, collate
from espnet_avsr.train.espnet_tasks import AbsTask, IteratorOptions
from espnet_avsr.train.lip_dataset import LipDataset, collate_lip_examples
from espnet_avsr.train.settings import TaskSettings
from espnet_avsr.train.trainer import AvsrTrainer

_FOLD_SAMPLES = 80_000  # what asr.sh passes, for `batch_type: folded`


class AvsrTask(AbsTask):
    """It extends AbsTask and not ASRTask, so that an option that would have no effect here is an unknown key."""

    trainer = AvsrTrainer

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        for key in (*MODEL_KEYS, "augment_conf", "pretrain_conf", "lora_conf"):
            parser.add_argument(f"--{key}", default={} if key.endswith("_conf") else None)
        parser.add_argument("--feature_cache", default=True)
        parser.add_argument("--activation_checkpointing", default=False)
        parser.add_argument("--batch_seconds", type=float)
        parser.set_defaults(num_att_plot=0, batch_type="sorted", unused_parameters=True, fold_length=[_FOLD_SAMPLES])

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> Any:
        settings = TaskSettings.of(args)
        network = untrained_model(vars(args)).build_network()
        if settings.cpu_bf16:
            network.use_cpu_bf16()
        initialise_head(network)
        if settings.pretrained_model:
            start_from(network, load_stored(Path(settings.pretrained_model)))
        for source in settings.init_sources:
            load_init_param(network, source, args.ignore_init_mismatch)
        if args.lora_conf:
            Lora(**args.lora_conf).add_to(network)
        if args.activation_checkpointing:
            network.checkpoint_activations()
        if settings.pretrained_weights:
            network.load_state_dict(read_checkpoint(Path(settings.pretrained_weights)))
        return MaskedPrediction(network, **settings.masked_prediction) if settings.masked_prediction else network

    @classmethod
    def build_optimizers(cls, args: argparse.Namespace, model: Any) -> list[Any]:
        (optimizer,) = super().build_optimizers(args, model)
        if isinstance(model, NetworkWithLips) and (reader := list(model.video.parameters())):
            taken = set(reader)
            for group in optimizer.param_groups:
                group["params"] = [weight for weight in group["params"] if weight not in taken]
            optimizer.add_param_group({"params": reader, "lr": optimizer.defaults["lr"] * model.lip_reader_lr_scale})
        return [optimizer]

    @classmethod
    def build_dataset(cls, args: argparse.Namespace, iter_options: IteratorOptions, keys_to_load: Any = None) -> Any:
        settings = TaskSettings.of(args)
        adds_lips = family_of(vars(args)).adds_lips
        dataset = partial(LipDataset, is_valid_set=not iter_options.train) if adds_lips else ClipDataset
        return dataset(
            Path(iter_options.shape_files[0]).parent,
            settings.pixels,
            Path(settings.video_features) if settings.video_features else None,
            Augmentation(**args.augment_conf or {}) if iter_options.train or adds_lips else None,
            humanfriendly.parse_size(f"{args.max_cache_size}"),
            Path(settings.audio_features) if settings.audio_features else None,
        )

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> Any:
        return collate_lip_examples if family_of(vars(args)).adds_lips else collate

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> None:
        """There is none, since the dataset gives clips that are ready."""

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ("text",)

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return "speech", "video"
