"""Shows every packet to the rules once, in blocks that do not depend on the trace's parts.

A block is the packets of a queue from one multiple of BLOCK in `index` to the next. The rules see
it with CONTEXT more on either side, so no rule has to think about seams. Rows wait in a `_Lane`
until their block is whole, which is why the result is the same however the parts are grouped.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.rows import Rows, by_queue, needed
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.trace.compute.columns import Columns

BLOCK = 32768
CONTEXT = 2048

_EVERYTHING = _BEFORE_ALL, _AFTER_ALL = -(1 << 62), 1 << 62


@dataclass
class _Waiting:
    """Every recorded row with an index from `low` to before `high`."""

    low: int
    high: int
    pieces: list[Rows]

    def between(self, low: int, high: int) -> "_Waiting":
        pieces = [rows for piece in self.pieces if len(rows := piece.between(low, high))]
        return _Waiting(max(low, self.low), min(high, self.high), pieces)


@dataclass
class _Lane:
    """A queue: the rows before the blocks that are counted, their tally, and the rows after."""

    head: _Waiting | None  # None until a block is counted
    tally: PatternTally
    tail: _Waiting


@dataclass
class SurveyState:
    """The survey of some parts. Only the first and the last process can go on in others."""

    open: dict[int, dict[int, _Lane]] = field(default_factory=dict)
    closed: dict[int, PatternTally] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """The Aggregate of `packets` in which all rules count."""

    counters: Sequence[Callable[[Block, PatternTally], None]]
    kept: Sequence[str]
    """The columns that a Block has, besides `traits`."""
    slots: dict[int, int]
    """The size of each queue's ring."""
    ends: dict[int, int]
    """The index after each queue's last, where known: there its rows need wait no longer."""

    @property
    def columns(self) -> Sequence[str]:
        """The columns that `of_part` needs."""
        return ["process", "queue", *needed(self.kept)]

    def empty(self) -> SurveyState:
        """Return the state of no rows."""
        return SurveyState()

    def of_part(self, part: Columns) -> SurveyState:
        """Return the state of one part."""
        if not len(part):
            return SurveyState()
        lanes = {}
        for queue, rows in by_queue(part, self.kept):
            first, last = rows.columns["index"][[0, -1]].tolist()
            high = _AFTER_ALL if last + 1 == self.ends.get(queue) else last + 1
            lanes[queue] = self._count(queue, _Waiting(first or _BEFORE_ALL, high, [rows]))
        return SurveyState({part.process: lanes})

    def merge(self, earlier: SurveyState, later: SurveyState) -> SurveyState:
        """Join the states of adjacent runs of parts."""
        for process, lanes in later.open.items():
            ours = earlier.open.setdefault(process, {})
            for queue, lane in lanes.items():
                ours[queue] = self._join(queue, ours[queue], lane) if queue in ours else lane
        earlier.closed |= later.closed
        for process in [*earlier.open][1:-1]:
            self._close(earlier, process)
        return earlier

    def tallies(self, progress: SurveyState) -> dict[int, PatternTally]:
        """Return each queue's tally, given the state of all parts."""
        for process in [*progress.open]:
            self._close(progress, process)
        return dict(sorted(progress.closed.items()))

    def _close(self, progress: SurveyState, process: int) -> None:
        for queue, lane in progress.open.pop(process).items():
            start, end = (_Lane(None, PatternTally(), _Waiting(at, at, [])) for at in _EVERYTHING)
            progress.closed[queue] = self._join(queue, self._join(queue, start, lane), end).tally

    def _join(self, queue: int, earlier: _Lane, later: _Lane) -> _Lane:
        left, right = earlier.tail, later.head or later.tail
        middle = self._count(queue, _Waiting(left.low, right.high, left.pieces + right.pieces))
        earlier.tally.add(middle.tally)
        earlier.tally.add(later.tally)
        head = earlier.head or middle.head or (middle.tail if later.head else None)
        return _Lane(head, earlier.tally, later.tail if later.head else middle.tail)

    def _count(self, queue: int, rows: _Waiting) -> _Lane:
        """Count the blocks that lie in `rows` with all their context."""
        low, high = (
            -(-(rows.low + CONTEXT) // BLOCK) * BLOCK,
            (rows.high - CONTEXT) // BLOCK * BLOCK,
        )
        tally = PatternTally()
        if low >= high:
            return _Lane(None, tally, rows)
        start = low
        while rest := rows.between(start, high).pieces:
            start = int(rest[0].columns["index"][0]) // BLOCK * BLOCK
            seen = rows.between(start - CONTEXT, start + BLOCK + CONTEXT)
            block = Block(seen.pieces, start, start + BLOCK, self.slots.get(queue))
            for count in self.counters:
                count(block, tally)
            start += BLOCK
        head, tail = rows.between(rows.low, low + CONTEXT), rows.between(high - CONTEXT, rows.high)
        return _Lane(head, tally, tail)
