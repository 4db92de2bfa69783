"""The size and scale of the lip crops that stage 3 stores, unless `--roi_size` gives the size."""

from collections.abc import Sequence

from espnet_avsr.config.files import read_yaml
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.source import ROI_SIZE, ROI_SIZES
from espnet_avsr.models.contract import Model
from espnet_avsr.models.families import untrained_model
from espnet_avsr.recipe.options import LAST_STAGE
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.store.folder import CONFIG
from espnet_avsr.store.loader import load_stored
from espnet_avsr.store.migrations import is_from_0_2

_VIT_IMAGE_SIZE = 224  # the only video branch whose default is larger than ROI_SIZE


def default_roi_size(plans: Sequence[Plan]) -> int:
    """The size that suits the models of all these runs, which share their crops."""
    first = plans[0]
    if first.run.names_its_model:
        return first.trained_model.roi_size or first.dump.roi_size
    if first.run.stop_stage < 10 and not (first.run.asr_config or first.run.asr_args) and first.work.clips.exists():
        return first.work.dump_options({}, LAST_STAGE).roi_size  # it names no model, so the stored crops stay
    size = max(_size_for_training(plan) for plan in plans)
    # Release 0.2.0 always stored ROI_SIZE, and other crops would have its models trained again.
    if size != ROI_SIZE and any(
        is_from_0_2(config.parent) and read_yaml(config).get("roi_size") == ROI_SIZE
        for config in first.work.exp.glob(f"asr_*/{CONFIG}")
    ):
        return ROI_SIZE
    return size


def crop_scale(plans: Sequence[Plan]) -> float:
    """The scale that the models of all these runs read."""
    first = plans[0]
    if first.run.stop_stage < 10 and not (first.run.asr_config or first.run.asr_args):
        return first.work.dump_options({}, LAST_STAGE).crop_scale
    models = [plan.trained_model if plan.run.names_its_model else _model_to_train(plan) for plan in plans]
    scales = {model.crop_scale for model in models if "video" in model.streams}
    if len(scales) > 1:
        raise UserError("auto_avsr reads wider lip crops than the other video branches: give it a study of its own")
    return scales.pop() if scales else first.work.dump_options({}, LAST_STAGE).crop_scale


def _model_to_train(plan: Plan) -> Model:
    """Only a model with added lips needs its config resolved, which may ask the hub, to know its lip reader."""
    model = untrained_model(plan.config_as_given)
    return plan.model if model.adds_lips else model


def input_size(plan: Plan) -> int:
    """The side of the images that the config's video branch takes, or 0 if that is not stated."""
    video = (plan.config_as_given.get("frontend_conf") or {}).get("video")
    if not isinstance(video, dict):
        return 0
    size = video.get("image_size", _VIT_IMAGE_SIZE if str(video.get("type")).lower() == "vit" else 0)
    return size if isinstance(size, int) else 0  # building the model will refuse anything else


def _size_for_training(plan: Plan) -> int:
    if plan.config_file == plan.run.pretrained_model:
        return load_stored(plan.config_file).roi_size or ROI_SIZE
    size = min(max(input_size(plan), ROI_SIZE), ROI_SIZES[-1])
    return size + size % 2  # H.264 needs an even side
