"""Libraries that only some commands need."""

from importlib.util import find_spec

from espnet_avsr.io.errors import UserError


def require(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise UserError(f"{purpose} needs {module}: in a checkout of espnet-avsr, run pip install '.[{extra}]'")
