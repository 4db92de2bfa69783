"""A training run: check its config, cache what is frozen, and hand over to ESPnet."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from espnet_avsr.augment.noise import noise_files
from espnet_avsr.augment.training import Augmentation
from espnet_avsr.config.construct import construct
from espnet_avsr.runtime.device import device_for, gains_from_bf16
from espnet_avsr.runtime.parallel import Workers
from espnet_avsr.store.build import build_model
from espnet_avsr.store.folder import FORMAT_VERSION
from espnet_avsr.store.transfer import start_from
from espnet_avsr.text.tokens import BLANK, END, UNKNOWN
from espnet_avsr.train.arguments import arguments_of, check_against_model, set_data, training_gpus
from espnet_avsr.train.feature_cache import FrozenBranch, fill_cache
from espnet_avsr.train.launch import train
from espnet_avsr.train.pretraining import Pretraining
from espnet_avsr.train.task import AvsrTask


class Training:
    """Making one builds the model once, so that a mistake in the config shows before any long stage."""

    def __init__(self, config: Mapping[str, Any], ngpu: int | None, pretrained_model: Path | None = None) -> None:
        args = self._args = arguments_of(AvsrTask, config)
        self.gpus = training_gpus(args, ngpu)
        self.bf16 = bool(args.use_amp) and gains_from_bf16(device_for(ngpu))
        model = build_model({**config, "token_list": [BLANK, UNKNOWN, END]})
        check_against_model(args, model, model.measures)
        augmentation = construct(Augmentation, args.augment_conf, "augment_conf")
        if augmentation.noise_folder:
            noise_files(Path(augmentation.noise_folder), "augment_conf.noise_folder")
        self._pretraining = construct(Pretraining, args.pretrain_conf, "pretrain_conf") if args.pretrain_conf else None
        self.taken_over = start_from(model, pretrained_model) if pretrained_model else None
        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.trained_parameters = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
        video, self._frozen = model.video, None
        if video and args.feature_cache and (key := video.cache_key()) and not augmentation.changes_pixels:
            self._frozen = FrozenBranch(config["frontend_conf"]["video"], key, video.size, self.bf16, min(self.gpus, 1))
        args.format_version, args.pixels = FORMAT_VERSION, video and asdict(video.pixels)
        args.pretrained_model = pretrained_model and str(pretrained_model)
        args.cpu_bf16, args.pretrained_weights, args.masked_prediction = self.bf16 and not self.gpus, None, None

    def cache_features(
        self, root: Path, seconds: Mapping[str, float], workers: Workers, say: Callable[[str], None]
    ) -> Path | None:
        """The folder with the features of these crop files; None if the config's features cannot be cached."""
        return fill_cache(root, self._frozen, seconds, workers, say) if self._frozen else None

    def run(self, folder: Path, stats: Path, features: Path | None, say: Callable[[str], None], **facts: Any) -> None:
        """`facts` go into config.yaml: token_list, token_type, lang, roi_size, longest and untrained_stream."""
        args = argparse.Namespace(**vars(self._args), **facts, feature_dir=features and str(features))
        if self._pretraining:
            args.pretrained_weights = str(self._pretraining.run(args, stats, folder / "pretraining", self.gpus, say))
        set_data(args, stats, "speech_shape")
        train(AvsrTask, args, folder, self.gpus, say)
