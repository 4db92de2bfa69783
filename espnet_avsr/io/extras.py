"""Libraries that only some commands need."""

import sys
from importlib.util import find_spec

from espnet_avsr.io.errors import UserError


def require(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        if extra == "ngram" and sys.version_info >= (3, 13):
            raise UserError(f"{purpose} needs flashlight-text, which has no wheel for Python 3.13: use Python 3.12")
        raise UserError(f"{purpose} needs {module}: in a checkout of espnet-avsr, run pip install '.[{extra}]'")
