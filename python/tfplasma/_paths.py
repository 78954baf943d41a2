"""Spells where a leaf lies in a nested element, as docs/protocol.md specifies.

The store knows only flat lists of named tensors. A nested element gives each leaf its path as its
name, so every reader can rebuild the nesting from the names alone.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

ROOT = "$"
TUPLE, DICT, LIST = "tuple", "dict", "list"
MAX_DEPTH = 64

_STEP = re.compile(
    r"""\[(?P<item>[0-9]{1,9})\]
      | \[(?P<key>"(?:[^"\\]|\\.)*")\]
      | <(?P<record>[^#\[]+)\#(?P<position>[0-9]{1,9})>\.(?P<field>\w+)""",
    re.VERBOSE,
)


class Step(NamedTuple):
    """Leads from a container to one of its items.

    `kind` is TUPLE, DICT, LIST, or the type of a record, such as a namedtuple or a ragged tensor.
    """

    kind: str
    position: int = 0
    key: str = ""

    def spell(self, siblings: int) -> str:
        """Return the step's text, in a container of `siblings` items."""
        if self.kind == DICT:
            return f"[{json.dumps(self.key, ensure_ascii=False)}]"
        # Leading zeros keep the items in order when the store sorts their names.
        position = str(self.position).zfill(len(str(siblings - 1)))
        return f"[{position}]" if self.kind == TUPLE else f"<{self.kind}#{position}>.{self.key}"


class Container(NamedTuple):
    """One level of a nested element. A leaf is given by the index of its name."""

    kind: str
    keys: tuple[str, ...]
    items: tuple[Tree, ...]


Tree: TypeAlias = "Container | int"


@functools.lru_cache(maxsize=256)
def parse(names: tuple[bytes, ...]) -> Container | None:
    """Return the nesting that the names spell, or None if they are the names of a flat element."""
    try:
        tree = _group([(_steps(name.decode()), leaf) for leaf, name in enumerate(names)])
    except ValueError:
        return None
    return tree if isinstance(tree, Container) else None


@functools.lru_cache(maxsize=256)
def sequence_kinds(names: tuple[bytes, ...]) -> dict[str, str]:
    """Return TUPLE or LIST for the path of each such container in the nesting that names spell."""
    kinds = {}
    for path in map(bytes.decode, names if parse(names) else ()):
        for step in _STEP.finditer(path):
            if step["item"] or step["record"] == LIST:
                kinds[path[: step.start()]] = TUPLE if step["item"] else LIST
    return kinds


def _steps(path: str) -> list[Step]:
    if not path.startswith(ROOT):
        raise ValueError(path)
    steps: list[Step] = []
    at = len(ROOT)
    while at < len(path):
        match = _STEP.match(path, at)
        if match is None or len(steps) == MAX_DEPTH:
            raise ValueError(path)
        if match["item"]:
            steps.append(Step(TUPLE, int(match["item"])))
        elif match["key"]:
            steps.append(Step(DICT, key=json.loads(match["key"])))
        else:
            steps.append(Step(match["record"], int(match["position"]), match["field"]))
        at = match.end()
    return steps


def _group(leaves: Sequence[tuple[list[Step], int]]) -> Tree:
    """Return the tree of leaves, each given with the steps that still lead to it."""
    if len(leaves) == 1 and not leaves[0][0]:
        return leaves[0][1]
    if not leaves or not all(steps for steps, _ in leaves):
        raise ValueError("a path ends where another goes on")
    below: dict[Step, list[tuple[list[Step], int]]] = {}
    for steps, leaf in leaves:
        below.setdefault(steps[0], []).append((steps[1:], leaf))
    order = sorted(below)
    kind = order[0].kind
    has_gaps = kind != DICT and [step.position for step in order] != list(range(len(order)))
    if has_gaps or order[-1].kind != kind:
        raise ValueError("the paths do not describe one container")
    return Container(
        kind, tuple(step.key for step in order), tuple(_group(below[step]) for step in order)
    )
