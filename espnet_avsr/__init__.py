"""Kazakh audio-visual speech recognition on ESPnet."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from espnet_avsr.io.errors import UserError

if TYPE_CHECKING:
    from espnet_avsr.search.interface import Word
    from espnet_avsr.speech2text import Speech2Text
    from espnet_avsr.transcribe.recognizer import Recognizer
    from espnet_avsr.transcribe.transcript import Segment, Transcript

__all__ = ["Recognizer", "Segment", "Speech2Text", "Transcript", "UserError", "Word"]

# ONNX Runtime, which finds speech for us, would otherwise keep an identifier of this machine and report its use.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# These are imported on demand, because they load torch or FFmpeg.
_MODULES = {
    "Recognizer": "espnet_avsr.transcribe.recognizer",
    "Segment": "espnet_avsr.transcribe.transcript",
    "Speech2Text": "espnet_avsr.speech2text",
    "Transcript": "espnet_avsr.transcribe.transcript",
    "Word": "espnet_avsr.search.interface",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
