"""Making objects from config mappings, with errors that name the key."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_origin

from typeguard import TypeCheckError, check_type

from espnet_avsr.io.errors import UserError, first_line, suggestion


def choose[T](choices: Mapping[str, T], name: object, where: str) -> T:
    if not isinstance(name, str) or name.lower() not in choices:
        raise UserError(f"config key {where} cannot be {name}{suggestion(str(name), choices)}")
    return choices[name.lower()]


def construct[T](kind: Callable[..., T], conf: Mapping[str, Any] | None, where: str, **given: Any) -> T:
    """`kind(**conf, **given)`, where `conf` is the user's mapping under the key `where`."""
    if not isinstance(conf, Mapping | None):
        raise UserError(f"config key {where} needs keys and values, not {conf!r}")
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(kind).parameters.items()
        if name not in given and name[0] != "_" and parameter.kind != parameter.VAR_KEYWORD
    }
    for key, value in (conf or {}).items():
        if key not in parameters:
            raise UserError(f"unknown config key {where}.{key}{suggestion(str(key), parameters)}")
        hint = parameters[key].annotation
        try:
            if hint is not inspect.Parameter.empty and not isinstance(hint, str):
                check_type(tuple(value) if isinstance(value, list) and get_origin(hint) is tuple else value, hint)
        except TypeCheckError:
            wanted = hint.__name__ if isinstance(hint, type) else str(hint).replace("typing.", "")
            raise UserError(f"config key {where}.{key} cannot be {value!r}: expected {wanted}") from None
    try:
        return kind(**(conf or {}), **given)
    except (TypeError, ValueError, AssertionError, ArithmeticError, RuntimeError, TypeCheckError) as error:
        raise UserError(f"config key {where}: {first_line(error)}") from None
