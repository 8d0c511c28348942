"""Turns the spans of a thread into nested ranges, and into the Python stack of each call."""

import re
import sys
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.formats.kineto.words import STEP
from rocproxy.trace.tables.ranges import RANGE_KINDS

_OUTERMOST, _OVERLAPS = -1, -2
_DEEPEST = 256  # as in a recorded trace
_BATCH = 1 << 16
_NUMBERED_STEP = re.compile(rf"{STEP}#\d+")
_FRAME = re.compile(r"(.*?)\((-?\d{1,9})\): (.*)", re.DOTALL)
# The profiler takes site-packages off a file's path, so only its name tells an installed package.
_LIBRARIES = ("torch", "triton", "numpy", "<string>")

Integers = NDArray[np.int64]


def _rows(*columns: Any) -> Iterator[tuple[int, ...]]:
    """Yield rows of Python's integers, without converting all of them at once."""
    arrays = [np.asarray(column) for column in columns]
    for first in range(0, len(arrays[0]), _BATCH):
        yield from zip(*(one[first : first + _BATCH].tolist() for one in arrays), strict=True)


def _in_order(spans: pd.DataFrame) -> pd.DataFrame:
    """Sort spans so that each comes after those around it."""
    return spans.take(np.lexsort([-spans["end"], spans["start"]]))


def _parents(spans: pd.DataFrame) -> Integers:
    """Return the position of the span around each, or _OUTERMOST, or _OVERLAPS if none fits."""
    parents = array("q")
    stacks: dict[int, list[tuple[int, int]]] = {}
    for position, (tid, start, end) in enumerate(_rows(spans["tid"], spans["start"], spans["end"])):
        stack = stacks.setdefault(tid, [])
        while stack and stack[-1][1] <= start:
            stack.pop()
        if stack and end > stack[-1][1]:
            parents.append(_OVERLAPS)
            continue
        parents.append(stack[-1][0] if stack else _OUTERMOST)
        if len(stack) < _DEEPEST:
            stack.append((position, end))
    return np.frombuffer(parents, np.int64)


class _Chains:
    """Numbers the distinct chains of names that lead from an outermost span to an inner one."""

    def __init__(self, parents: Integers, names: Any) -> None:
        numbers: dict[tuple[int, int], int] = {}
        chains = array("q")
        for parent, name in _rows(parents, names):
            link = (chains[parent] if parent >= 0 else _OUTERMOST, name)
            chains.append(numbers.setdefault(link, len(numbers)))
        self.of_spans = np.frombuffer(chains, np.int64)
        self.links = list(numbers)
        """For each chain, the chain around it and its innermost name."""


def nested_ranges(spans: pd.DataFrame, marks: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the table `ranges`. A path has no step's number, so that steps add up."""
    spans = spans[spans["end"] >= spans["start"]]
    rows = _in_order(pd.concat([spans, marks], ignore_index=True))
    is_mark = np.asarray(rows.index >= len(spans))
    rows, parents = rows.reset_index(drop=True), _parents(rows)
    labels = pd.Categorical([STEP if _NUMBERED_STEP.fullmatch(name) else name for name in names])
    chains, texts = _Chains(parents, labels.codes[rows["name"]]), labels.categories.tolist()
    paths: list[str] = []
    depths: list[int] = []
    for outer, label in chains.links:
        paths.append(texts[label] if outer < 0 else f"{paths[outer]}/{texts[label]}")
        depths.append(0 if outer < 0 else depths[outer] + 1)
    kinds = np.where(is_mark, RANGE_KINDS.index("mark"), parents == _OVERLAPS)
    return rows.assign(
        id=np.arange(1, len(rows) + 1),
        parent=pd.arrays.IntegerArray(parents + 1, parents < 0),
        kind=pd.Categorical.from_codes(kinds, pd.Index(RANGE_KINDS)),
        name=named(rows["name"], names),
        path=pd.Categorical(paths).take(chains.of_spans),
        depth=np.array(depths, np.int64)[chains.of_spans],
        open=False,
    )


def named(numbers: "pd.Series[int]", names: Sequence[str]) -> "pd.Categorical[str]":
    """Return the names at these positions. A negative position is null."""
    every = pd.Categorical.from_codes(numbers.to_numpy(), pd.Index(names, dtype=str))
    return every.remove_unused_categories()


def python_stacks(
    frames: pd.DataFrame, calls: pd.DataFrame, names: Sequence[str]
) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """Return the frames of each distinct stack, and the stack in which each call began."""
    moments = calls[["tid", "start"]].assign(end=calls["start"], name=-1)
    rows = _in_order(pd.concat([moments, frames], ignore_index=True))
    parents = _parents(rows)
    chains = _Chains(parents, rows["name"])
    at = np.flatnonzero((rows.index < len(calls)) & (parents >= 0))
    stacks, innermost = pd.factorize(chains.of_spans[parents[at]])
    cells = array("q")
    for stack, chain in enumerate(innermost.tolist(), 1):
        depth = 0
        while chain >= 0:
            chain, name = chains.links[chain]
            cells.extend((stack, depth, name))
            depth += 1
    table = pd.DataFrame(np.array(cells).reshape(-1, 3), columns=["stack", "frame", "name"])
    used = table["name"].unique()
    described = pd.DataFrame(
        [_described(names[name]) for name in used], used, ["function", "file", "line", "role"]
    ).astype({"function": "category", "file": "category", "line": "Int64", "role": "category"})
    of_calls = pd.Series(stacks + 1, calls.index[rows.index[at]], "Int64").reindex(calls.index)
    return table.join(described, on="name").drop(columns="name"), of_calls


def _described(name: str) -> tuple[str, str | None, int | None, str | None]:
    """Return the function, file, line and role of a frame such as `app.py(12): forward`."""
    if not (parts := _FRAME.fullmatch(name)):
        return name, None, None, "library"
    file, line, function = parts.groups()
    package = file.partition("/")[0].removesuffix(".py")
    role = "library" if package in _LIBRARIES else None
    if package in sys.stdlib_module_names:
        role = "system"
    return function, file, int(line) if int(line) > 0 else None, role
