"""Lays a folded edit script out as lines, with long unchanged stretches left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.diff.comparison import Diff, Sequence
from rocproxy.analysis.diff.script import KEPT, REMOVED, Repeat, Run
from rocproxy.analysis.diff.sides import COMPARED, Lane, Side

Packet = dict[str, Any]
_CONTEXT = 3
_SIGNS = "-+ "


@dataclass(frozen=True)
class Line:
    """A `packet` x `times`, the head of a `repeat` of the deeper lines, or `times` `skipped`."""

    type: str
    depth: int
    times: int
    sign: str = " "
    packet: Packet | None = None


def packet_at(side: Side, lane: Lane, position: int) -> Packet | None:
    """Return a lane's packet, or None past its end."""
    if position >= len(lane.rows):
        return None
    names = ["queue", "index", "kernel", *COMPARED, "range", "site"]
    row = side.packets.iloc[int(lane.rows[position])]
    return {name: _plain(row[name]) for name in names}


def _plain(value: Any) -> Any:
    return None if pd.isna(value) else value.item() if isinstance(value, np.generic) else value


class Layout:
    """The lines of one sequence."""

    def __init__(self, diff: Diff, sequence: Sequence) -> None:
        self._diff, self._sequence = diff, sequence

    def lines(self) -> Iterator[Line]:
        """Yield the lines. Packets are looked up only as far as the caller reads."""
        return self._parts(self._sequence.script.parts, 0)

    def _parts(self, parts: list[Run | Repeat], depth: int) -> Iterator[Line]:
        done = 0
        for changed, group in groupby(parts, _is_changed):
            stretch = list(group)
            first, done = done == 0, done + len(stretch)
            if changed:
                for part in stretch:
                    yield from self._part(part, depth)
            else:
                head = _CONTEXT * (depth > 0 or not first)
                tail = _CONTEXT * (depth > 0 or done < len(parts))
                yield from self._context(stretch, depth, head, tail)

    def _context(
        self, parts: list[Run | Repeat], depth: int, head: int, tail: int
    ) -> Iterator[Line]:
        """Yield about `head` and `tail` pieces from the ends of an unchanged stretch."""
        pieces = [piece for part in parts for piece in _split_ends(part)]
        hidden = pieces[head : max(head, len(pieces) - tail)]
        skipped = sum(map(_length, hidden))
        for piece in pieces[:head]:
            yield from self._part(piece, depth)
        if skipped == 1:
            yield from self._part(hidden[0], depth)
        elif skipped:
            yield Line("skipped", depth, skipped)
        for piece in pieces[head + len(hidden) :]:
            yield from self._part(piece, depth)

    def _part(self, part: Run | Repeat, depth: int) -> Iterator[Line]:
        if isinstance(part, Run):
            yield from (self._packet(part, at, depth, 1) for at in range(len(part.tokens)))
        elif _length(part) == part.times and isinstance(part.body[0], Run):
            yield self._packet(part.body[0], 0, depth, part.times)
        else:
            yield Line("repeat", depth, part.times)
            yield from self._parts(part.body, depth + 1)

    def _packet(self, run: Run, offset: int, depth: int, times: int) -> Line:
        if run.edit == REMOVED:
            packet = packet_at(self._diff.a, self._sequence.a, run.at_a + offset)
        else:
            packet = packet_at(self._diff.b, self._sequence.b, run.at_b + offset)
        return Line("packet", depth, times, _SIGNS[run.edit], packet)


def _is_changed(part: Run | Repeat) -> bool:
    return part.changed if isinstance(part, Repeat) else part.edit != KEPT


def _length(part: Run | Repeat) -> int:
    return len(part.tokens) if isinstance(part, Run) else part.times * sum(map(_length, part.body))


def _split_ends(part: Run | Repeat) -> list[Run | Repeat]:
    """Cut single packets off both ends of a kept run, so that context can be picked from them."""
    if isinstance(part, Repeat):
        return [part]
    size = len(part.tokens)
    cuts = sorted({*range(min(size, _CONTEXT + 1)), *range(max(0, size - _CONTEXT), size)})
    return [
        Run(KEPT, part.tokens[at:to], part.at_a + at, part.at_b + at)
        for at, to in zip(cuts, [*cuts[1:], size], strict=True)
    ]
