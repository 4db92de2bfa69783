"""A training run: check its config, cache what is frozen, and hand over to ESPnet."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from espnet_avsr.augment.noise import noise_files
from espnet_avsr.augment.training import Augmentation
from espnet_avsr.config.construct import construct
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.models.contract import ModelFacts
from espnet_avsr.models.families import untrained_model
from espnet_avsr.nn.frontends.branch import Branch
from espnet_avsr.nn.lora import Lora
from espnet_avsr.runtime.device import device_for, gains_from_bf16
from espnet_avsr.runtime.parallel import Workers
from espnet_avsr.store.loader import load_stored
from espnet_avsr.store.migrations import FORMAT_VERSION
from espnet_avsr.store.transfer import start_from
from espnet_avsr.text.tokens import BLANK, END, UNKNOWN
from espnet_avsr.train.arguments import arguments_of, check_against_model, set_data, training_gpus
from espnet_avsr.train.feature_cache import FrozenBranch, fill_cache
from espnet_avsr.train.launch import train
from espnet_avsr.train.pretraining import Pretraining
from espnet_avsr.train.settings import TaskSettings
from espnet_avsr.train.task import AvsrTask


class Training:
    """Making one builds the network once, so that a mistake in the config shows before any long stage."""

    def __init__(self, config: Mapping[str, Any], ngpu: int | None, pretrained_model: Path | None = None) -> None:
        args = self._args = arguments_of(AvsrTask, config)
        self.gpus = training_gpus(args, ngpu)
        self.bf16 = bool(args.use_amp) and gains_from_bf16(device_for(ngpu))
        augmentation = construct(Augmentation, args.augment_conf, "augment_conf")
        if augmentation.noise_folder:
            noise_files(Path(augmentation.noise_folder), "augment_conf.noise_folder")
        self._pretraining = construct(Pretraining, args.pretrain_conf, "pretrain_conf") if args.pretrain_conf else None

        model = untrained_model({**config, **asdict(ModelFacts([BLANK, UNKNOWN, END]))})
        network = model.build_network()
        self.transferred = start_from(network, load_stored(pretrained_model)) if pretrained_model else None
        if args.lora_conf:
            construct(Lora, args.lora_conf, "lora_conf").add_to(network)
        check_against_model(args, network, network.measures)
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.trained_parameters = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)

        video = network.video
        # Pretraining masks the samples, and LoRA changes the frozen layers.
        cacheable: dict[str, Branch | None] = {
            "audio": None if augmentation.changes_sound or self._pretraining else network.audio,
            "video": None if augmentation.changes_pixels else video,
        }
        self._frozen = [
            FrozenBranch(stream, config["frontend_conf"][stream], key, branch.size, self.bf16)
            for stream, branch in cacheable.items()
            if args.feature_cache and not args.lora_conf and branch and (key := branch.cache_key())
        ]
        self._espnet_keys = model.espnet_keys()
        self._settings = TaskSettings(
            pixels=video.pixels if video else None,
            cpu_bf16=self.bf16 and not self.gpus,
            pretrained_model=str(pretrained_model) if pretrained_model else None,
            init_sources=args.init_param,
        )
        args.init_param = []  # ESPnet would not load it into frozen layers

    def cache_features(
        self,
        root: Path,
        utterances: Sequence[Utterance],
        workers: Workers,
        device: str | None,
        say: Callable[[str], None],
    ) -> dict[str, str]:
        """The folder with the features of these utterances, for each stream that can be cached."""
        folders = {}
        for frozen in self._frozen:
            files = [each.source.sound if frozen.stream == "audio" else each.source.picture for each in utterances]
            seconds = {file: each.seconds or 0 for file, each in zip(files, utterances, strict=True) if file}
            if folder := fill_cache(root, replace(frozen, device=device), seconds, workers, say):
                folders[frozen.stream] = str(folder)
        return folders

    def run(
        self, folder: Path, stats: Path, features: Mapping[str, str], say: Callable[[str], None], facts: ModelFacts
    ) -> None:
        """Train in `folder`, on the tables that stage 10 left in `stats`. `features` is from `cache_features`."""
        args = argparse.Namespace(**vars(self._args) | self._espnet_keys | asdict(facts), format_version=FORMAT_VERSION)
        settings = replace(self._settings, audio_features=features.get("audio"), video_features=features.get("video"))
        if self._pretraining:
            weights = self._pretraining.run(settings.added_to(args), stats, folder / "pretraining", self.gpus, say)
            settings = replace(settings, pretrained_weights=str(weights))
        args = settings.added_to(args)
        set_data(args, stats, "speech_shape")
        train(AvsrTask, args, folder, self.gpus, say)
