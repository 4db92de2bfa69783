"""ESPnet YAML with `base:` inheritance, and overrides in ESPnet's command-line form."""

import shlex
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from espnet_avsr.config.parsing import LimitError, check_depth, parse_mapping
from espnet_avsr.io.errors import UserError, first_line, suggestion
from espnet_avsr.io.files import read_text, shown, write_lines

SHIPPED = Path(str(files("espnet_avsr.conf")))
_KEYS_OF_LISTS = {"init_param", "freeze_param"}  # a list even when one value is given


def find_config(path: Path) -> Path:
    """The file itself if it exists. Otherwise a bare name, or a path within `conf/`, means the shipped config."""
    if path.is_file():
        return path.absolute()
    shipped = {name: file for file in SHIPPED.rglob("*.yaml") for name in (file.name, file.stem)}
    if path.name in shipped and set(path.parent.parts) <= {"..", "conf", "tuning", "experiments"}:
        return shipped[path.name]
    hint = suggestion(path.name, {file.name for file in shipped.values()} - {path.name})
    raise UserError(f"the config {shown(path)} does not exist{hint}")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return parse_mapping(read_text(path))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{shown(path)}:{line}: not valid YAML: {error.problem}") from None
    except LimitError as error:
        raise UserError(f"{shown(path)} cannot be read: {error}") from None
    except (yaml.YAMLError, ValueError, LookupError):
        raise UserError(f"{shown(path)} is not a config: expected lines of 'key: value'") from None


def write_yaml(path: Path, config: dict[str, Any]) -> None:
    write_lines(path, [yaml.safe_dump(config, allow_unicode=True, sort_keys=False).rstrip()])


def load_config(
    path: Path, read: Callable[[Path], dict[str, Any]] = read_yaml, derived: tuple[Path, ...] = ()
) -> dict[str, Any]:
    """The config merged over its bases. `base` names a file, or a list of them, beside it or among the shipped ones.

    `read` reads each of the files, and `derived` are those that have led to this one.
    """
    path = path.resolve()
    if path in derived:
        raise UserError(f"{shown(path)} inherits from itself through base:")
    own = read(path)
    bases = own.pop("base", [])
    config: dict[str, Any] = {}
    for base in map(str, bases if isinstance(bases, list) else [bases]):
        beside = path.parent / base
        file = beside if beside.is_file() else find_config(Path(base))
        config = merged(config, load_config(file, read, (*derived, path)))
    return merged(config, own)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key. Choosing another class drops the arguments that were meant for the old one."""
    changed = {key for key in changes if key in base and changes[key] != base[key]}
    dropped = base.keys() if "type" in changed else {f"{key}_conf" for key in changed}
    result = {key: value for key, value in base.items() if key not in dropped}
    for key, value in changes.items():
        both_mappings = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_mappings else value
    return result


def overridden(config: dict[str, Any], arguments: str, option: str) -> dict[str, Any]:
    """Applies `--key value`, `--key_conf a.b=value` and `--key_conf '{a: value}'`, as given to `option`."""
    try:
        for key, *words in _group_by_key(shlex.split(arguments)):
            if not words:
                raise ValueError(f"--{key} needs a value")
            for change in _changes(key.replace("-", "_"), words):
                config = merged(config, change)
    except (ValueError, yaml.YAMLError, LookupError) as error:
        raise UserError(f"{option} '{arguments[:200]}': {first_line(error)}") from None
    return config


def _group_by_key(words: list[str]) -> list[list[str]]:
    """Each key without its dashes, followed by its values."""
    groups: list[list[str]] = []
    for word in words:
        if word.startswith("--"):
            groups.append(word[2:].split("=", 1))
        elif groups:
            groups[-1].append(word)
        else:
            raise ValueError(f"{word} follows no --key")
    return groups


def _changes(key: str, words: list[str]) -> list[dict[str, Any]]:
    if key.endswith("_conf"):
        pairs = [(key, word) if word.startswith("{") else f"{key}.{word}".split("=", 1) for word in words]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"--{key} takes name=value")
        return [_nested(path, _parse_value(text)) for path, text in pairs]
    if key in _KEYS_OF_LISTS:
        return [{key: words}]
    if key == "best_model_criterion" and len(words) == 3:
        return [{key: [words]}]
    values = [_parse_value(word) for word in words]
    return [_nested(key, values[0] if len(values) == 1 else values)]


def _nested(dotted_key: str, value: Any) -> dict[str, Any]:
    check_depth(dotted_key.count(".") + 1)
    key, _, rest = dotted_key.partition(".")
    return {key: _nested(rest, value) if rest else value}


def _parse_value(text: str) -> Any:
    return None if text.lower() == "none" else parse_mapping(f"value: {text}")["value"]
