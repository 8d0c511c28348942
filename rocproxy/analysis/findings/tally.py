"""What the rules have counted in one queue."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.finding import Spot
from rocproxy.trace.compute.arrays import Mask

_SAMPLE = 1024  # rows among which an example is chosen


@dataclass(frozen=True)
class Example:
    """The best example of a pattern so far. Its indices cover every occurrence in the queue."""

    weight: int
    spot: Spot
    times: tuple[int, int] | None = None
    """When the first and the last packet of the pattern were sent."""

    def __add__(self, later: "Example") -> "Example":
        best = later if later.weight > self.weight else self
        first, last = self.spot.first_index, later.spot.last_index
        times = None
        if self.times and later.times:
            times = min(self.times[0], later.times[0]), max(self.times[1], later.times[1])
        return Example(best.weight, replace(best.spot, first_index=first, last_index=last), times)


@dataclass
class PatternTally:
    """The counts and examples of each pattern. The tallies of neighbouring blocks add up."""

    counts: Counter[Hashable] = field(default_factory=Counter)
    examples: dict[Hashable, Example] = field(default_factory=dict)
    kernels: Counter[str | None] = field(default_factory=Counter)  # launches of each
    threads: Counter[tuple[int, str | None]] = field(default_factory=Counter)  # by tid and kernel
    sharing: Counter[int] = field(default_factory=Counter)  # each stream's turns with another
    steps: dict[Hashable, tuple[str | None, ...]] = field(default_factory=dict)  # kernel names
    step_streams: dict[Hashable, set[int | None]] = field(default_factory=dict)  # of each step

    def mark(
        self, name: str, block: Block, hits: Mask, extra_rows: int = 0, site_offset: int = 0
    ) -> None:
        """Count the rows in `hits`, and take one with the most common kernel as an example.

        The example also covers the next `extra_rows` rows. Its call site is that of the row that
        comes `site_offset` rows after it.
        """
        if not (count := block.count(hits)):
            return
        self.counts[name] += count
        own = hits[block.own]
        ends = [block.own.start + int(own.argmax()), block.own.stop - 1 - int(own[::-1].argmax())]
        rows = ends[0] + np.flatnonzero(hits[ends[0] : ends[1] + 1][:_SAMPLE])
        kernels = block.kernels[0][rows]
        row = int(rows[np.bincount(kernels)[kernels].argmax()])
        first, last = block["index"][ends].tolist()
        spot = block.spot(row, min(row + extra_rows, len(block) - 1), site_offset)
        spot = replace(spot, first_index=first, last_index=last)
        self.offer(name, Example(count, spot, tuple(block["time"][ends].tolist())))

    def offer(self, name: Hashable, example: Example) -> None:
        """Offer an example, in the order of the queue. The one with the most weight is kept."""
        self.examples[name] = self.examples[name] + example if name in self.examples else example

    def add(self, later: "PatternTally") -> None:
        """Add the tally of the packets that follow these."""
        self.counts.update(later.counts)
        self.kernels.update(later.kernels)
        self.threads.update(later.threads)
        self.sharing.update(later.sharing)
        for name, example in later.examples.items():
            self.offer(name, example)
        for key, kernels in later.steps.items():
            self.steps.setdefault(key, kernels)
            self.step_streams.setdefault(key, set()).update(later.step_streams[key])
