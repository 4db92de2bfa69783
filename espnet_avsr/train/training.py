"""A training run: check its config, cache what is frozen, and hand over to ESPnet."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from espnet_avsr.augment.noise import noise_files
from espnet_avsr.augment.training import Augmentation
from espnet_avsr.config.construct import construct
from espnet_avsr.models.contract import ModelFacts
from espnet_avsr.models.families import untrained_model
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

        video, self._frozen = network.video, None
        if video and args.feature_cache and (key := video.cache_key()) and not augmentation.changes_pixels:
            self._frozen = FrozenBranch(config["frontend_conf"]["video"], key, video.size, self.bf16)
        self._espnet_keys = model.espnet_keys()
        self._settings = TaskSettings(
            pixels=video.pixels if video else None,
            cpu_bf16=self.bf16 and not self.gpus,
            pretrained_model=str(pretrained_model) if pretrained_model else None,
        )

    def cache_features(
        self, root: Path, seconds: Mapping[str, float], workers: Workers, device: str | None, say: Callable[[str], None]
    ) -> Path | None:
        """The folder with the features of these crop files; None if the config's features cannot be cached."""
        return fill_cache(root, replace(self._frozen, device=device), seconds, workers, say) if self._frozen else None

    def run(
        self, folder: Path, stats: Path, features: Path | None, say: Callable[[str], None], facts: ModelFacts
    ) -> None:
        """Train in `folder`, on the tables that stage 10 left in `stats`."""
        args = argparse.Namespace(**vars(self._args) | self._espnet_keys | asdict(facts), format_version=FORMAT_VERSION)
        settings = replace(self._settings, video_features=str(features) if features else None)
        if self._pretraining:
            weights = self._pretraining.run(settings.added_to(args), stats, folder / "pretraining", self.gpus, say)
            settings = replace(settings, pretrained_weights=str(weights))
        args = settings.added_to(args)
        set_data(args, stats, "speech_shape")
        train(AvsrTask, args, folder, self.gpus, say)
