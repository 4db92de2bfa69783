"""The families of models that a training config can choose."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.models.contract import TrainableModel

# By the value of the config key `model`. A family's module is imported when a config chooses it.
FAMILIES = {
    "hybrid": "espnet_avsr.models.hybrid:Hybrid",
    "whisper": "espnet_avsr.models.whisper:Whisper",
    "lips_whisper": "espnet_avsr.models.lips:LipsWhisper",
    "lips_ctc": "espnet_avsr.models.lips:LipsCtc",
    "whisper_flamingo": "espnet_avsr.models.lips:WhisperFlamingo",
}
# The config keys that describe a model. Those without `_conf` choose a class.
MODEL_KEYS = (
    "model",
    "model_conf",
    "frontend",
    "frontend_conf",
    "specaug",
    "specaug_conf",
    "encoder",
    "encoder_conf",
    "decoder",
    "decoder_conf",
    "ctc_conf",
)


def family_of(config: Mapping[str, Any]) -> type[TrainableModel]:
    """`frontend: whisper` is another way to write `model: whisper`."""
    default = "whisper" if str(config.get("frontend")).lower() == "whisper" else "hybrid"
    name = str(config.get("model") or default).lower()
    if name not in FAMILIES:
        raise UserError(f"config key model cannot be {name}{suggestion(name, FAMILIES)}")
    return resolve_name(FAMILIES[name])


def untrained_model(config: Mapping[str, Any]) -> TrainableModel:
    return family_of(config)(config)
