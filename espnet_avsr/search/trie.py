"""A lexicon's spellings as a prefix tree in flat arrays, which can be saved and mapped back into memory."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

NONE = -1


@dataclass(frozen=True)
class Trie:
    """Node 0 is the root. An entry is a spelling of a word; it ends at a node, where other entries may end too."""

    keys: np.ndarray  # for each node, (its parent + 1) × tokens + its token; they rise, so they can be searched
    lookahead: np.ndarray  # for each node, the best score of an entry at or below it; 0 at the root
    is_inner: np.ndarray  # for each node, whether it has children
    first_entry: np.ndarray  # for each node
    next_entry: np.ndarray  # for each entry, another one that ends at its node

    @classmethod
    def build(cls, spelled: np.ndarray, lengths: np.ndarray, scores: np.ndarray, tokens: int) -> "Trie":
        """`spelled` has the token ids of all entries, one after another, and `lengths` how many each has."""
        starts, nodes = lengths.cumsum() - lengths, np.zeros(len(lengths), np.int64)
        keys, lookahead, count = [np.zeros(1, np.int64)], [np.zeros(1, np.float32)], 1
        longer = np.arange(len(lengths))
        for depth in range(lengths.max(initial=0)):
            longer = longer[lengths[longer] > depth]
            level, places = np.unique(
                (nodes[longer] + 1) * tokens + spelled[starts[longer] + depth], return_inverse=True
            )
            best = np.full(len(level), -np.inf, np.float32)
            np.maximum.at(best, places, scores[longer])
            nodes[longer] = count + places
            count += len(level)
            keys.append(level)
            lookahead.append(best)
        all_keys, is_inner = np.concatenate(keys), np.zeros(count, bool)
        is_inner[all_keys[1:] // tokens - 1] = True
        order = np.argsort(nodes, kind="stable")
        follows = nodes[order[1:]] == nodes[order[:-1]]
        first_entry, next_entry = np.full(count, NONE, np.int32), np.full(len(lengths), NONE, np.int32)
        firsts = order[np.concatenate([[True], ~follows])]
        first_entry[nodes[firsts]] = firsts
        next_entry[order[:-1][follows]] = order[1:][follows]
        return cls(all_keys, np.concatenate(lookahead), is_inner, first_entry, next_entry)

    @classmethod
    def load(cls, folder: Path) -> "Trie":
        return cls(*(np.asarray(np.load(folder / f"{field.name}.npy", mmap_mode="r")) for field in fields(cls)))

    def save(self, folder: Path) -> None:
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    def beside(self, other: "Trie", tokens: int) -> "Trie":
        """Both trees in one set of arrays. The other's nodes, its root first, and its entries come after this one's."""
        nodes, entries = len(self.keys), len(self.next_entry)
        return Trie(
            np.concatenate([self.keys, other.keys + nodes * tokens]),
            np.concatenate([self.lookahead, other.lookahead]),
            np.concatenate([self.is_inner, other.is_inner]),
            np.concatenate([self.first_entry, _shifted(other.first_entry, entries)]),
            np.concatenate([self.next_entry, _shifted(other.next_entry, entries)]),
        )

    def children(self, nodes: np.ndarray, next_tokens: np.ndarray, tokens: int) -> np.ndarray:
        """The child of each node by its token, or NONE."""
        wanted = (nodes + 1) * tokens + next_tokens
        found = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1)
        return np.where(self.keys[found] == wanted, found, NONE)

    def spelling(self, node: int, tokens: int) -> list[int]:
        """The tokens on the way from a root to the node."""
        spelling = []
        while not self._is_root(node, tokens):
            parent, token = divmod(int(self.keys[node]), tokens)
            spelling.append(token)
            node = parent - 1
        return spelling[::-1]

    def _is_root(self, node: int, tokens: int) -> bool:
        """A root's key names the node before it, which is the last of another tree and so has no children."""
        return node == 0 or not self.is_inner[self.keys[node] // tokens - 1]


def _shifted(entries: np.ndarray, by: int) -> np.ndarray:
    return np.where(entries == NONE, NONE, entries + by)
