"""Making objects from config mappings, with errors that name the key."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_origin

from typeguard import TypeCheckError, check_type

from espnet_avsr.io.errors import UserError, first_line, suggestion


def choose[T](choices: Mapping[str, T], name: object, where: str) -> T:
    """The choice that the config key `where` names."""
    if not isinstance(name, str) or name.lower() not in choices:
        raise UserError(f"config key {where} cannot be {name}{suggestion(str(name), choices)}")
    return choices[name.lower()]


def construct[T](kind: Callable[..., T], conf: Mapping[str, Any] | None, where: str, **given: Any) -> T:
    """Calls `kind(**conf, **given)`, where `conf` is the user's mapping under the key `where`."""
    if not isinstance(conf, Mapping | None):
        raise UserError(f"config key {where} needs keys and values, not {conf!r}")
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(kind).parameters.items()
        if name not in given and not name.startswith("_") and parameter.kind != parameter.VAR_KEYWORD
    }
    for key, value in (conf or {}).items():
        if key not in parameters:
            raise UserError(f"unknown config key {where}.{key}{suggestion(str(key), parameters)}")
        _check_type(f"{where}.{key}", value, parameters[key].annotation)
    try:
        return kind(**(conf or {}), **given)
    except (TypeError, ValueError, AssertionError, ArithmeticError, RuntimeError, TypeCheckError) as error:
        raise UserError(f"config key {where}: {first_line(error)}") from None


def _check_type(key: str, value: object, annotation: Any) -> None:
    if annotation is inspect.Parameter.empty or isinstance(annotation, str):
        return
    try:
        # YAML has lists but no tuples.
        check_type(tuple(value) if isinstance(value, list) and get_origin(annotation) is tuple else value, annotation)
    except TypeCheckError:
        expected = annotation.__name__ if isinstance(annotation, type) else str(annotation).replace("typing.", "")
        raise UserError(f"config key {key} cannot be {value!r}: expected {expected}") from None
