"""A training run: check its config, cache what is frozen, and hand over to ESPnet."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from espnet_avsr.media.noise import noise_files
from espnet_avsr.model.build import build_model
from espnet_avsr.model.construct import construct
from espnet_avsr.model.device import device_for, gains_from_bf16
from espnet_avsr.model.experiment import FORMAT_VERSION
from espnet_avsr.text.tokens import BLANK, END, UNKNOWN
from espnet_avsr.train.arguments import arguments_of, check_against_model, training_gpus
from espnet_avsr.train.augment import Augmentation
from espnet_avsr.train.feature_cache import fill_cache
from espnet_avsr.train.task import AvsrTask
from espnet_avsr.train.trainer import recover


class Training:
    """Making one builds the model once, so that a mistake in the config shows before any long stage."""

    def __init__(self, config: Mapping[str, Any], ngpu: int | None) -> None:
        self._args = arguments_of(config)
        self.gpus = training_gpus(self._args, ngpu)
        self.bf16 = bool(self._args.use_amp) and gains_from_bf16(device_for(ngpu))
        model = build_model({**config, "token_list": [BLANK, UNKNOWN, END]})
        check_against_model(self._args, model)
        augmentation = construct(Augmentation, self._args.augment_conf, "augment_conf")
        if augmentation.noise_folder:
            noise_files(Path(augmentation.noise_folder))
        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.trained_parameters = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
        video = model.frontend.video
        self._pixels = video and asdict(video.pixels)
        cached = video and self._args.feature_cache and video.cache_key() and not augmentation.changes_pixels
        self._frozen_video = video if cached else None

    def cache_features(self, root: Path, seconds: Mapping[str, float], say: Callable[[str], None]) -> Path | None:
        """The folder with the features of these crop files; None if the config's features cannot be cached."""
        if self._frozen_video is None:
            return None
        folder = fill_cache(root, self._frozen_video, seconds, device_for(self.gpus), self.bf16, say)
        self._frozen_video.cpu()
        return folder

    def run(self, folder: Path, stats: Path, features: Path | None, say: Callable[[str], None], **facts: Any) -> None:
        """Train in `folder`, or go on from its checkpoint. `facts` go into config.yaml: token_list, lang, roi_size."""
        args = argparse.Namespace(**vars(self._args), **facts, format_version=FORMAT_VERSION, pixels=self._pixels)
        args.output_dir, args.feature_dir, args.resume = str(folder), features and str(features), True
        args.ngpu, args.multiprocessing_distributed = self.gpus, self.gpus > 1
        args.use_amp, args.cpu_bf16 = args.use_amp and self.gpus > 0, self.bf16 and not self.gpus
        for part in ("train", "valid"):
            setattr(args, f"{part}_shape_file", [str(stats / part / "speech_shape")])
            text = [str(stats / part / "token_int"), "text", "text_int"]
            setattr(args, f"{part}_data_path_and_name_and_type", [text])
        if epoch := recover(folder):
            say(f"resuming after epoch {epoch}")
        # With fewer epochs than it is to average, ESPnet would take the best one alone.
        if isinstance(args.keep_nbest_models, int):
            args.keep_nbest_models = min(args.keep_nbest_models, args.max_epoch)
        if args.multiprocessing_distributed:
            AvsrTask.main(args)  # starts a worker for each GPU
        else:
            args.distributed, args.version = False, version("espnet")
            AvsrTask.main_worker(args)
        recover(folder)
