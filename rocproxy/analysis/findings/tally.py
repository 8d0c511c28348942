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
    """The best example of a pattern so far. Its indices span all of the pattern in the queue."""

    weight: int
    spot: Spot
    times: tuple[int, int] | None = None
    """When the first and the last packet of the pattern were sent."""

    def __add__(self, later: "Example") -> "Example":
        best = later if later.weight > self.weight else self
        first, last = self.spot.first_index, later.spot.last_index
        times = self.times and later.times and (self.times[0], later.times[1])
        return Example(best.weight, replace(best.spot, first_index=first, last_index=last), times)


@dataclass
class PatternTally:
    """Numbers that add up from block to block."""

    counts: Counter[Hashable] = field(default_factory=Counter)
    examples: dict[Hashable, Example] = field(default_factory=dict)
    kernels: Counter[str | None] = field(default_factory=Counter)  # launches
    threads: Counter[int] = field(default_factory=Counter)  # launches
    steps: dict[Hashable, tuple[str | None, ...]] = field(default_factory=dict)  # their kernels

    def mark(self, name: str, block: Block, hits: Mask, reach: int = 0, blame: int = 0) -> None:
        """Count a block's hits, and take one of a common kernel as an example.

        The example spans `reach` more rows, and has the call site of the row `blame` further on.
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
        spot = block.spot(row, min(row + reach, len(block) - 1), blame)
        spot = replace(spot, first_index=first, last_index=last)
        self.show(name, Example(count, spot, tuple(block["time"][ends].tolist())))

    def show(self, name: Hashable, example: Example) -> None:
        """Offer an example, which comes after all earlier ones. The heaviest is kept."""
        self.examples[name] = self.examples[name] + example if name in self.examples else example

    def add(self, later: "PatternTally") -> None:
        """Take in what was counted after this."""
        self.counts.update(later.counts)
        self.kernels.update(later.kernels)
        self.threads.update(later.threads)
        for name, example in later.examples.items():
            self.show(name, example)
        for key, kernels in later.steps.items():
            self.steps.setdefault(key, kernels)
