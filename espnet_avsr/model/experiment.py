"""Facts about an experiment folder that need no torch."""

from collections.abc import Mapping
from typing import Any

from espnet_avsr.io.errors import UserError

FORMAT_VERSION = 1


def default_checkpoint(config: Mapping[str, Any]) -> str:
    """The average of the best epochs by the config's first criterion."""
    match config.get("best_model_criterion"):
        case [[phase, measure, "min" | "max"], *_]:
            return f"{phase}.{measure}.ave.pth"
    raise UserError("config key best_model_criterion must be a list such as [[valid, acc, max]]")


def streams_of(config: Mapping[str, Any]) -> list[str]:
    return [name for name in ("audio", "video") if (config.get("frontend_conf") or {}).get(name) is not None]
