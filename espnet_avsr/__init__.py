"""Kazakh audio-visual speech recognition on ESPnet."""

from typing import TYPE_CHECKING, Any

from espnet_avsr.io.errors import UserError

if TYPE_CHECKING:
    from espnet_avsr.transcribe.recognizer import Recognizer

__all__ = ["Recognizer", "UserError"]


def __getattr__(name: str) -> Any:
    # Imported on demand, because it loads torch.
    if name == "Recognizer":
        from espnet_avsr.transcribe.recognizer import Recognizer

        return Recognizer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
