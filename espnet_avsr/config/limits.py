"""Limits on a YAML document, checked before it is built. Past them, building it would hang or overflow the stack."""

from dataclasses import dataclass

import yaml

MAX_DEPTH = 32  # of mappings and lists within each other
MAX_ALIASED_VALUES = 10_000  # that the aliases of one document stand for, in all


class LimitError(ValueError):
    """The document is valid YAML, but past a limit."""


@dataclass
class _Node:
    """A value with all that it holds, with its aliases written out."""

    anchor: str | None = None
    values: int = 1
    depth: int = 0


def check_limits(text: str) -> None:
    """Reads the document as a stream of events, which takes time in proportion to its length."""
    open_nodes = [_Node()]
    anchored: dict[str, _Node] = {}
    aliased_values = 0
    for event in yaml.parse(text, yaml.SafeLoader):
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
