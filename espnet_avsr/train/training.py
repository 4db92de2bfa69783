"""A training run: check its config, cache what is frozen, and hand over to ESPnet."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.io.files import shown
from espnet_avsr.media.noise import noise_files
from espnet_avsr.model.build import build_model, read_checkpoint
from espnet_avsr.model.construct import choose, construct
from espnet_avsr.model.device import device_for, gains_from_bf16, gpus_to_use
from espnet_avsr.model.experiment import FORMAT_VERSION, default_checkpoint
from espnet_avsr.text.tokens import BLANK, END, UNKNOWN
from espnet_avsr.train.augment import Augmentation
from espnet_avsr.train.feature_cache import fill_cache
from espnet_avsr.train.task import AvsrTask
from espnet_avsr.train.trainer import recover

_SET_BY_THE_RECIPE = {"output_dir", "ngpu", "resume", "config", "collect_stats", "dry_run", "print_config", "required"}
_SET_BY_THE_RECIPE |= {
    f"{part}_{key}" for part in ("train", "valid") for key in ("shape_file", "data_path_and_name_and_type")
}


class Training:
    """Making one builds the model once, so that a mistake in the config shows before any long stage."""

    def __init__(self, config: Mapping[str, Any], ngpu: int | None) -> None:
        self._args, self.gpus = _arguments(config), gpus_to_use(ngpu)
        self.bf16 = bool(self._args.use_amp) and gains_from_bf16(device_for(ngpu))
        model = build_model({**config, "token_list": [BLANK, UNKNOWN, END]})
        _check_against_model(self._args, model)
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
            setattr(
                args, f"{part}_data_path_and_name_and_type", [[str(stats / part / "token_int"), "text", "text_int"]]
            )
        if (epoch := recover(folder)) > args.max_epoch:
            raise UserError(
                f"{shown(folder)} has had {epoch} epochs, more than max_epoch {args.max_epoch}: "
                "raise max_epoch, or name a new experiment with --asr_tag"
            )
        if epoch:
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


def _arguments(config: Mapping[str, Any]) -> argparse.Namespace:
    """ESPnet's defaults under the config. ESPnet itself checks the types of command-line values only."""
    parser = AvsrTask.get_parser()
    args = parser.parse_args([])
    actions = {action.dest: action for action in parser._actions if action.dest in args}
    for key, value in config.items():
        if key in _SET_BY_THE_RECIPE:
            raise UserError(f"config key {key} is set by the recipe: remove it")
        if key not in actions:
            raise UserError(f"unknown config key {key}{suggestion(key, actions)}")
        action = actions[key]
        try:
            if callable(action.type) and not isinstance(value, list) and not (value is None and action.default is None):
                value = action.type(str(value))
            if isinstance(action.default, list | tuple) and key != "keep_nbest_models" and not isinstance(value, list):
                raise ValueError
            if (action.choices and value not in action.choices) or (
                isinstance(action.default, bool) and value not in (0, 1)
            ):
                raise ValueError
            if key in ("max_epoch", "batch_size", "accum_grad") and value < 1:
                raise ValueError
        except (ValueError, TypeError, argparse.ArgumentTypeError):
            hint = suggestion(str(value), map(str, action.choices)) if action.choices else ""
            raise UserError(f"config key {key} cannot be {value!r}{hint}") from None
        setattr(args, key, value)
    return args


def _check_against_model(args: argparse.Namespace, model: Any) -> None:
    from espnet2.tasks.abs_task import optim_classes, scheduler_classes

    optimizer = construct(optim_classes[args.optim], args.optim_conf, "optim_conf", params=model.parameters())
    if args.scheduler:
        scheduler = choose(scheduler_classes, args.scheduler, "scheduler")
        construct(scheduler, args.scheduler_conf, "scheduler_conf", optimizer=optimizer)
    measures = {
        "loss",
        *(["loss_ctc", "cer_ctc"] if model.ctc else []),
        *(["loss_att", "acc"] if model.decoder else []),
    }
    if (measure := default_checkpoint(vars(args)).split(".")[1]) not in measures:
        raise UserError(f"config key best_model_criterion: this model has no {measure}{suggestion(measure, measures)}")
    names = [name for name, _ in model.named_parameters()]
    for prefix in args.freeze_param:
        if not any(name == prefix or name.startswith(f"{prefix}.") for name in names):
            raise UserError(f"config key freeze_param: the model has no part named {prefix}")
    for source in args.init_param:
        read_checkpoint(Path(source.split(":")[0]))  # ESPnet's own loader would offer to run what the file holds
