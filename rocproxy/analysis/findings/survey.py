"""Passes every packet to the rules once, in blocks that do not depend on the trace's parts.

A block holds the packets of one queue whose `index` lies between two multiples of BLOCK. The rules
also see CONTEXT packets on either side, so a pattern that crosses a block's edge needs no special
care. Rows are kept until their block and its context have all been read. That is why the result
is the same however the parts are grouped.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rocproxy.analysis.calls.sending import sent_by
from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.rows import Rows, by_queue, needed
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files.listing import Part

BLOCK = 32768
CONTEXT = 2048

_EVERYTHING = _BEFORE_ALL, _AFTER_ALL = -(1 << 62), 1 << 62


@dataclass
class _PendingRows:
    """Rows kept for a block that is not counted yet: all with `low` <= index < `high`."""

    low: int
    high: int
    pieces: list[Rows]

    def between(self, low: int, high: int) -> "_PendingRows":
        pieces = [rows for piece in self.pieces if len(rows := piece.between(low, high))]
        return _PendingRows(max(low, self.low), min(high, self.high), pieces)


@dataclass
class _QueueState:
    """The tally of a queue's counted blocks, and the rows kept from before and after them."""

    head: _PendingRows | None  # None until a block is counted
    tally: PatternTally
    tail: _PendingRows


@dataclass
class SurveyState:
    """The survey of a run of parts.

    Its first and last process may continue in neighbouring parts, so they stay `open`, by process
    and queue. The queues of all other processes are `closed`, and only their tallies are kept.
    """

    open: dict[int, dict[int, _QueueState]] = field(default_factory=dict)
    closed: dict[int, PatternTally] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """The Aggregate that runs the rules' `count_block` functions over `packets`."""

    counters: Sequence[Callable[[Block, PatternTally], None]]
    kept: Sequence[str]
    """The columns that a Block has, besides `traits`."""
    slots: dict[int, int]
    """The size of each queue's ring."""
    ends: dict[int, int]
    """For each queue that has ended, the index after its last packet. No later rows will come."""
    imported_calls: Sequence[Part] = ()
    """With these, a Block has the column `sent_by`."""

    @property
    def columns(self) -> Sequence[str]:
        """The columns that `of_part` needs."""
        return ["process", "queue", *needed(self.kept), *(["call"] if self.imported_calls else [])]

    def empty(self) -> SurveyState:
        """Return the state of no rows."""
        return SurveyState()

    def of_part(self, part: Columns) -> SurveyState:
        """Return the state of one part."""
        if not len(part):
            return SurveyState()
        queues, more = {}, {}
        if self.imported_calls:
            calls, times = part.numbers("call"), part.numbers("time")
            more["sent_by"] = sent_by(self.imported_calls, part.process, calls, times)
        for queue, rows in by_queue(part, self.kept, more):
            first, last = rows.columns["index"][[0, -1]].tolist()
            high = _AFTER_ALL if last + 1 == self.ends.get(queue) else last + 1
            low = _BEFORE_ALL if first == 0 else first
            queues[queue] = self._count(queue, _PendingRows(low, high, [rows]))
        return SurveyState({part.process: queues})

    def merge(self, earlier: SurveyState, later: SurveyState) -> SurveyState:
        """Join the states of adjacent runs of parts."""
        for process, queues in later.open.items():
            ours = earlier.open.setdefault(process, {})
            for queue, state in queues.items():
                ours[queue] = self._join(queue, ours[queue], state) if queue in ours else state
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
        """Count the remaining rows of a process, now that no more can come on either side."""
        for queue, state in progress.open.pop(process).items():
            start, end = (
                _QueueState(None, PatternTally(), _PendingRows(at, at, [])) for at in _EVERYTHING
            )
            progress.closed[queue] = self._join(queue, self._join(queue, start, state), end).tally

    def _join(self, queue: int, earlier: _QueueState, later: _QueueState) -> _QueueState:
        left, right = earlier.tail, later.head or later.tail
        middle = self._count(queue, _PendingRows(left.low, right.high, left.pieces + right.pieces))
        earlier.tally.add(middle.tally)
        earlier.tally.add(later.tally)
        head = earlier.head or middle.head or (middle.tail if later.head else None)
        return _QueueState(head, earlier.tally, later.tail if later.head else middle.tail)

    def _count(self, queue: int, rows: _PendingRows) -> _QueueState:
        """Count the blocks that lie in `rows` with all their context."""
        low = (rows.low + CONTEXT + BLOCK - 1) // BLOCK * BLOCK
        high = (rows.high - CONTEXT) // BLOCK * BLOCK
        tally = PatternTally()
        if low >= high:
            return _QueueState(None, tally, rows)
        start = low
        while rest := rows.between(start, high).pieces:
            start = int(rest[0].columns["index"][0]) // BLOCK * BLOCK
            seen = rows.between(start - CONTEXT, start + BLOCK + CONTEXT)
            block = Block(seen.pieces, start, start + BLOCK, self.slots.get(queue))
            for count in self.counters:
                count(block, tally)
            start += BLOCK
        head, tail = rows.between(rows.low, low + CONTEXT), rows.between(high - CONTEXT, rows.high)
        return _QueueState(head, tally, tail)
