"""Lays a folded edit script out as lines, with long unchanged stretches left out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, islice

from rocproxy import phases
from rocproxy.analysis.diff.comparison import Sequence
from rocproxy.analysis.diff.lanes import Lane, packets_at
from rocproxy.analysis.diff.packets import SHOWN, Packet
from rocproxy.analysis.diff.script import KEPT, REMOVED, Parts, Repeat, Run

_LINES_READ_AT_ONCE = 20_000
_CONTEXT = 3
_SIGNS = "-+ "


@dataclass(frozen=True)
class Line:
    """One line of a sequence.

    Its `type` is "packet" for a packet that occurs `times` in a row, "repeat" if the deeper lines
    below it occur `times` in a row, or "skipped" for `times` equal packets that are not shown.
    """

    type: str
    depth: int
    times: int
    sign: str = " "
    packet: Packet | None = None


_Planned = tuple[Line, tuple[Lane, int] | None]  # a line without its packet, and where that is


def shown_columns(packet: Packet) -> Packet:
    """Return the part of a packet that is shown."""
    return {name: packet[name] for name in SHOWN}


def lines_of(sequences: list[Sequence], top: int | None) -> Iterator[Iterator[Line]]:
    """Yield the lines of each sequence: `top` of them, and one more if the sequence goes on."""
    most = None if top is None else top + 1
    starts = [0, *accumulate(len(one.a) + len(one.b) for one in sequences)]
    planned = (
        (number, *plan)
        for number, sequence in enumerate(sequences)
        for plan in islice(_Layout(sequence, starts[number], starts[-1]).lines(), most)
    )
    for _, numbered in groupby(_with_packets(planned), lambda pair: pair[0]):
        yield (line for _, line in numbered)


def _with_packets(
    planned: Iterator[tuple[int, Line, tuple[Lane, int] | None]],
) -> Iterator[tuple[int, Line]]:
    # A batch spans sequences, because the lanes of many threads lie in the same files.
    while batch := list(islice(planned, _LINES_READ_AT_ONCE)):
        packets = map(shown_columns, packets_at([place for *_, place in batch if place]))
        for number, line, place in batch:
            yield number, replace(line, packet=next(packets)) if place else line


class _Layout:
    """Chooses the lines of one sequence, which follows `passed` of the `total` packets to show."""

    def __init__(self, sequence: Sequence, passed: int, total: int) -> None:
        self._sequence, self._passed, self._total = sequence, passed, total

    def lines(self) -> Iterator[_Planned]:
        return self._parts(self._sequence.script.parts, 0)

    def _parts(self, parts: Parts, depth: int) -> Iterator[_Planned]:
        # Unchanged packets are shown beside a change, and at both ends of a repeat's body.
        head = _CONTEXT if depth else 0
        unchanged: list[Run | Repeat] = []
        for part in parts:
            if _is_changed(part):
                yield from self._context(unchanged, depth, head, _CONTEXT)
                yield from self._part(part, depth)
                head, unchanged = _CONTEXT, []
            else:
                unchanged.append(part)
        yield from self._context(unchanged, depth, head, _CONTEXT if depth else 0)

    def _context(
        self, parts: list[Run | Repeat], depth: int, head: int, tail: int
    ) -> Iterator[_Planned]:
        """Yield about `head` and `tail` pieces from the ends of an unchanged stretch."""
        pieces = [piece for part in parts for piece in _split_ends(part)]
        hidden = pieces[head : max(head, len(pieces) - tail)]
        skipped = sum(map(_length, hidden))
        for piece in pieces[:head]:
            yield from self._part(piece, depth)
        if skipped == 1:
            yield from self._part(hidden[0], depth)
        elif skipped:
            yield Line("skipped", depth, skipped), None
        for piece in pieces[head + len(hidden) :]:
            yield from self._part(piece, depth)

    def _part(self, part: Run | Repeat, depth: int) -> Iterator[_Planned]:
        if isinstance(part, Run):
            yield from (self._packet(part, at, depth, 1) for at in range(len(part.tokens)))
        elif _length(part) == part.times and isinstance(only := next(iter(part.body)), Run):
            yield self._packet(only, 0, depth, part.times)
        else:
            yield Line("repeat", depth, part.times), None
            yield from self._parts(part.body, depth + 1)

    def _packet(self, run: Run, offset: int, depth: int, times: int) -> _Planned:
        phases.advance(self._passed + run.at_a + run.at_b + offset, self._total, "packets")
        if run.edit == REMOVED:
            place = self._sequence.a, run.at_a + offset
        else:
            place = self._sequence.b, run.at_b + offset
        return Line("packet", depth, times, _SIGNS[run.edit]), place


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
