"""Parsing YAML, within limits that are checked first. Past them, building the values would hang or crash."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

MAX_DEPTH = 32  # of mappings and lists within each other
MAX_ALIASED_VALUES = 10_000  # that the aliases of one document stand for, in all


class LimitError(ValueError):
    """The document is valid YAML, but past a limit."""


class _Loader(yaml.CSafeLoader):
    """PyYAML's safe loader, but it reads 1e-4 as a number and a date as text, and refuses a repeated key."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._flattened: set[yaml.MappingNode] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Called for every mapping, to write out its `<<` keys. After that, its keys may rightly repeat."""
        if node in self._flattened:
            return
        self._flattened.add(node)
        keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in keys:
                    raise yaml.MarkedYAMLError(problem=f"found duplicate key {key.value}", problem_mark=key.start_mark)
                keys.add(key.value)
        super().flatten_mapping(node)


_WITH_EXPONENT = re.compile(r"[-+]?[0-9][0-9_]*(\.[0-9_]*)?[eE][-+]?[0-9]+$")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _WITH_EXPONENT, list("-+0123456789"))
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)  # type: ignore[type-var]


def parse_mapping(text: str) -> dict[str, Any]:
    """Raises a YAMLError or a ValueError if `text` is not a mapping. An empty text is an empty mapping."""
    value = _parse(text)
    if not isinstance(value, dict | None):
        raise ValueError("not a mapping")
    return {str(key): _unshared_copy(each) for key, each in (value or {}).items()}


@lru_cache(64)  # a run reads an experiment's config many times
def _parse(text: str) -> object:
    try:
        _check_limits(text)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and can meet its own limit first
            check_depth(MAX_DEPTH + 1)
        raise
    return yaml.load(text, _Loader)


def _unshared_copy(value: object) -> Any:
    """Each alias gets its own copy, so that a change in one place does not show in another."""
    if isinstance(value, dict):
        return {key: _unshared_copy(each) for key, each in value.items()}
    return [_unshared_copy(each) for each in value] if isinstance(value, list) else value


@dataclass
class _Node:
    """A value with all that it holds, with its aliases written out."""

    anchor: str | None = None
    values: int = 1
    depth: int = 0


def _check_limits(text: str) -> None:
    """Reads the document as a stream of events, which takes time in proportion to its length."""
    open_nodes = [_Node()]
    anchored: dict[str, _Node] = {}
    aliased_values = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append(_Node(event.anchor, depth=1))
            check_depth(len(open_nodes) - 1)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
        elif isinstance(event, yaml.ScalarEvent):
            node = _Node(event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if any(outer.anchor == event.anchor for outer in open_nodes):
                raise LimitError(f"the alias *{event.anchor} is inside the value that it stands for")
            node = anchored.get(str(event.anchor), _Node())
            aliased_values += node.values
            if aliased_values > MAX_ALIASED_VALUES:
                raise LimitError(f"its aliases stand for more than {MAX_ALIASED_VALUES:,} values, which is the limit")
            check_depth(len(open_nodes) - 1 + node.depth)
        else:
            continue
        if node.anchor:
            anchored[node.anchor] = node
        parent = open_nodes[-1]
        parent.values += node.values
        parent.depth = max(parent.depth, node.depth + 1)


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LimitError(f"it is nested more than {MAX_DEPTH} levels deep, which is the limit")
