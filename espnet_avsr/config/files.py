"""ESPnet YAML with `base:` inheritance, and overrides in ESPnet's command-line form."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from espnet_avsr.io.errors import UserError, first_line, suggestion
from espnet_avsr.io.files import read_text, shown, write_lines

SHIPPED = Path(str(files("espnet_avsr.conf")))
_LISTS = {"init_param", "freeze_param"}


def find_config(path: Path) -> Path:
    """The file itself; failing that, a bare name or a path within `conf/` means the shipped config."""
    if path.is_file():
        return path.absolute()
    shipped = {name: file for file in SHIPPED.rglob("*.yaml") for name in (file.name, file.stem)}
    if path.name in shipped and set(path.parent.parts) <= {"..", "conf", "tuning", "experiments"}:
        return shipped[path.name]
    hint = suggestion(path.name, {file.name for file in shipped.values()} - {path.name})
    raise UserError(f"the config {shown(path)} does not exist{hint}")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return _parsed(read_text(path))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{shown(path)}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, OmegaConfBaseException, AssertionError, ValueError):
        raise UserError(f"{shown(path)} is not a config: expected lines of 'key: value'") from None


def write_yaml(path: Path, config: dict[str, Any]) -> None:
    write_lines(path, [yaml.safe_dump(config, allow_unicode=True, sort_keys=False).rstrip()])


def load_config(path: Path, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The flat config. `base` names a file, or a list of them, beside this one or among the shipped configs."""
    if (path := path.resolve()) in seen:
        raise UserError(f"{shown(path)} inherits from itself through base:")
    own, config = read_yaml(path), dict[str, Any]()
    bases = own.pop("base", [])
    for base in map(str, bases if isinstance(bases, list) else [bases]):
        file = path.parent / base if (path.parent / base).is_file() else find_config(Path(base))
        config = merged(config, load_config(file, (*seen, path)))
    return merged(config, own)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key. Choosing another class drops the arguments that were meant for the old one."""
    changed = {key for key in changes if key in base and changes[key] != base[key]}
    result = {} if "type" in changed else {k: v for k, v in base.items() if k not in {f"{c}_conf" for c in changed}}
    for key, value in changes.items():
        both_mappings = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_mappings else value
    return result


def overridden(config: dict[str, Any], arguments: str, option: str) -> dict[str, Any]:
    """Apply `--key value`, `--key_conf a.b=value` and `--key_conf '{a: value}'`, as given to `option`."""
    try:
        groups: list[list[str]] = []
        for word in shlex.split(arguments):
            if word.startswith("--"):
                groups.append(word[2:].split("=", 1))
            elif groups:
                groups[-1].append(word)
            else:
                raise ValueError(f"{word} follows no --key")
        for key, *words in groups:
            if not words:
                raise ValueError(f"--{key} needs a value")
            for change in _changes(key.replace("-", "_"), words):
                config = merged(config, change)
    except (ValueError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise UserError(f"{option} '{arguments}': {first_line(error)}") from None
    return config


def _changes(key: str, words: list[str]) -> list[dict[str, Any]]:
    if key.endswith("_conf"):
        pairs = [(key, word) if word.startswith("{") else f"{key}.{word}".split("=", 1) for word in words]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"--{key} takes name=value")
        return [_nested(path, _value(text)) for path, text in pairs]
    if key in _LISTS:
        return [{key: words}]
    if key == "best_model_criterion" and len(words) == 3:
        return [{key: [words]}]
    return [_nested(key, _value(words[0]) if len(words) == 1 else [_value(word) for word in words])]


def _nested(path: str, value: Any) -> dict[str, Any]:
    key, _, rest = path.partition(".")
    return {key: _nested(rest, value) if rest else value}


def _value(text: str) -> Any:
    return None if text.lower() == "none" else _parsed(f"value: {text}")["value"]


def _parsed(text: str) -> dict[str, Any]:
    # OmegaConf's loader reads 1e-4 as a number and refuses a repeated key; PyYAML's does neither.
    config = OmegaConf.to_container(OmegaConf.create(text))
    if not isinstance(config, dict):
        raise ValueError("not a mapping")
    return {str(key): value for key, value in config.items()}
