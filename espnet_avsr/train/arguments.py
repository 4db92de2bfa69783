"""From a config to ESPnet's arguments, with an error for whatever ESPnet would ignore or fail on hours later."""

import argparse
import logging
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch import nn

from espnet_avsr.config.construct import choose, construct
from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.nn.checkpoint import load_init_param
from espnet_avsr.runtime.device import gpus_to_use
from espnet_avsr.runtime.ranks import launched
from espnet_avsr.store.folder import default_checkpoint
from espnet_avsr.train.espnet_tasks import optim_classes, scheduler_classes

_SET_BY_THE_RECIPE = {"output_dir", "ngpu", "resume", "config", "collect_stats", "dry_run", "print_config", "required"}
_SET_BY_THE_RECIPE |= {"train_shape_file", "train_data_path_and_name_and_type", "iterator_type", "multiple_iterator"}
_SET_BY_THE_RECIPE |= {"valid_shape_file", "valid_data_path_and_name_and_type", "train_dtype"}


def arguments_of(task: Any, config: Mapping[str, Any]) -> argparse.Namespace:
    """ESPnet's defaults under the config. ESPnet itself checks the types of command-line values only."""
    parser = task.get_parser()
    args = parser.parse_args([])
    # argparse has no public list of its options.
    actions = {action.dest: action for action in parser._actions if action.dest in args}
    for key, value in config.items():
        if key in _SET_BY_THE_RECIPE:
            raise UserError(f"config key {key} is set by the recipe: remove it")
        if key not in actions:
            raise UserError(f"unknown config key {key}{suggestion(key, actions)}")
        try:
            setattr(args, key, _typed(actions[key], value))
        except (ValueError, TypeError, argparse.ArgumentTypeError):
            hint = suggestion(str(value), map(str, choices)) if (choices := actions[key].choices) else ""
            raise UserError(f"config key {key} cannot be {value!r}{hint}") from None
    if seconds := getattr(args, "batch_seconds", None):  # ESPnet counts the samples of a padded batch
        args.batch_type, args.batch_bins = "length", round(seconds * SAMPLE_RATE)
    return args


def set_data(args: argparse.Namespace, stats: Path, shapes: str) -> None:
    for part in ("train", "valid"):
        setattr(args, f"{part}_shape_file", [str(stats / part / shapes)])
        setattr(args, f"{part}_data_path_and_name_and_type", [[str(stats / part / "token_int"), "text", "text_int"]])


def training_gpus(args: argparse.Namespace, ngpu: int | None) -> int:
    """ESPnet divides each batch among the GPUs, so it cannot use more of them than a batch has utterances."""
    has_fixed_size = args.batch_type in ("sorted", "unsorted")
    if ranks := launched():
        if has_fixed_size and args.batch_size < ranks.processes:
            raise UserError(f"{ranks.processes} processes are more than batch_size {args.batch_size}: raise batch_size")
        return min(gpus_to_use(None if ngpu else ngpu), 1)
    gpus = gpus_to_use(ngpu)
    most = args.batch_size if has_fixed_size else gpus
    if ngpu is not None and ngpu > most:
        raise UserError(f"--ngpu {ngpu} is more than batch_size {most}: raise batch_size")
    return min(gpus, most)


def check_against_model(args: argparse.Namespace, model: nn.Module, measures: Collection[str]) -> None:
    """Try the keys that depend on the model. This loads `init_param` into it."""
    optimizer = construct(optim_classes[args.optim], args.optim_conf, "optim_conf", params=model.parameters())
    if args.scheduler:
        scheduler = choose(scheduler_classes, args.scheduler, "scheduler")
        construct(scheduler, args.scheduler_conf, "scheduler_conf", optimizer=optimizer)
    if (measure := default_checkpoint(vars(args)).split(".")[1]) not in measures:
        raise UserError(f"config key best_model_criterion: this model has no {measure}{suggestion(measure, measures)}")
    names = [name for name, _ in model.named_parameters()]
    for prefix in args.freeze_param:
        if not any(name == prefix or name.startswith(f"{prefix}.") for name in names):
            raise UserError(f"config key freeze_param: the model has no part named {prefix}")
    logging.disable(logging.WARNING)  # ESPnet would list each layer that it skips
    try:
        for source in args.init_param:  # the token list is not known yet, so a layer of another shape is no fault
            load_init_param(model, source, ignore_mismatch=True)
    finally:
        logging.disable(logging.NOTSET)
    if args.use_wandb and find_spec("wandb") is None:
        raise UserError("config key use_wandb needs the wandb package: run pip install wandb")


def _typed(action: argparse.Action, value: Any) -> Any:
    if callable(action.type) and not isinstance(value, list) and not (value is None and action.default is None):
        value = action.type(str(value))
    needs_list = isinstance(action.default, list | tuple) and action.dest != "keep_nbest_models"
    if (
        (needs_list and not isinstance(value, list))
        or (action.choices and value not in action.choices)
        or (isinstance(action.default, bool) and not isinstance(value, bool))
        or (
            action.dest in ("max_epoch", "batch_size", "accum_grad", "batch_seconds")
            and value is not None
            and value < 1
        )
    ):
        raise ValueError
    return value
