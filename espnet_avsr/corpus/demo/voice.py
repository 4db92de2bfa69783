"""Kazakh speech from espeak-ng. Its library gives the time of each phoneme, which its command does not."""

import ctypes
import ctypes.util
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from espnet_avsr.io.errors import UserError

# The constants of speak_lib.h.
_SYNCHRONOUS = 2
_IPA_PHONEME_EVENTS = 0x3
_DO_NOT_EXIT = 0x8000
_UTF8 = 1
_RATE_PARAMETER = 1
_PITCH_PARAMETER = 3
_END_OF_LIST_EVENT = 0
_PHONEME_EVENT = 7


class _Event(ctypes.Structure):
    """espeak_EVENT of speak_lib.h."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("type", "id", "text_position", "length", "milliseconds", "sample")),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(_Event))


@dataclass(frozen=True)
class Speech:
    samples: np.ndarray  # int16
    rate: int
    phonemes: list[tuple[float, str]]  # when each starts, in seconds, and its IPA; a pause has none


def speak(text: str, variant: str, words_per_minute: int, pitch: int) -> Speech:
    library, rate = _espeak()
    blocks = []
    phonemes = []

    def receive(samples: Any, count: int, events: Any) -> int:
        if count > 0:
            blocks.append(np.ctypeslib.as_array(samples, (count,)).copy())
        for event in events:  # a C array, ended by a marker
            if event.type == _END_OF_LIST_EVENT:
                break
            if event.type == _PHONEME_EVENT:
                phonemes.append((event.milliseconds / 1000, event.name.decode(errors="ignore")))
        return 0

    if library.espeak_SetVoiceByName(f"kk+{variant}".encode()):
        raise UserError("this espeak-ng has no Kazakh voice: the demo needs version 1.50 or later")
    library.espeak_SetParameter(_RATE_PARAMETER, words_per_minute, 0)
    library.espeak_SetParameter(_PITCH_PARAMETER, pitch, 0)
    callback = _Callback(receive)  # in a variable, so that it is not freed while the library uses it
    library.espeak_SetSynthCallback(callback)
    encoded = text.encode()
    library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, 1, 0, _UTF8, None, None)
    return Speech(np.concatenate(blocks), rate, phonemes)


@cache
def _espeak() -> tuple[ctypes.CDLL, int]:
    """The library and its sample rate."""
    try:
        library = ctypes.CDLL(ctypes.util.find_library("espeak-ng") or "libespeak-ng.so.1")
        if (rate := library.espeak_Initialize(_SYNCHRONOUS, 0, None, _IPA_PHONEME_EVENTS | _DO_NOT_EXIT)) > 0:
            return library, rate
    except OSError:
        pass
    raise UserError("the demo needs espeak-ng: run 'sudo apt-get install espeak-ng', or give --corpus DIR")
