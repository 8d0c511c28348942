"""What the rules have counted in one queue."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.finding import Spot
from rocproxy.analysis.findings.rows import Mask


@dataclass(frozen=True)
class Example:
    """The best example of a pattern so far. Its indices span all of the pattern in the queue."""

    weight: int
    spot: Spot

    def __add__(self, later: "Example") -> "Example":
        best = later if later.weight > self.weight else self
        spot = replace(
            best.spot, first_index=self.spot.first_index, last_index=later.spot.last_index
        )
        return Example(best.weight, spot)


@dataclass
class Tally:
    """Numbers that add up from block to block."""

    counts: Counter[Hashable] = field(default_factory=Counter)
    examples: dict[Hashable, Example] = field(default_factory=dict)
    kernels: Counter[str | None] = field(default_factory=Counter)  # launches
    threads: Counter[int] = field(default_factory=Counter)  # launches
    steps: dict[Hashable, tuple[str | None, ...]] = field(default_factory=dict)  # their kernels

    def mark(self, name: str, block: Block, hits: Mask, reach: int = 0) -> None:
        """Count a block's hits. The example is of their commonest kernel, and `reach` more rows."""
        rows = np.flatnonzero(hits[block.own]) + block.own.start
        if not len(rows):
            return
        self.counts[name] += len(rows)
        kernels = block.kernels[0][rows]
        counts = np.bincount(kernels)
        row = int(rows[(counts[kernels] == counts.max()).argmax()])
        first, last = block["index"][rows[[0, -1]]].tolist()
        spot = block.spot(row, min(row + reach, len(block) - 1))
        self.show(name, int(counts.max()), replace(spot, first_index=first, last_index=last))

    def show(self, name: Hashable, weight: int, spot: Spot) -> None:
        """Offer an example, which comes after all earlier ones. The heaviest is kept."""
        example = Example(weight, spot)
        self.examples[name] = self.examples[name] + example if name in self.examples else example

    def add(self, later: "Tally") -> None:
        """Take in what was counted after this."""
        self.counts.update(later.counts)
        self.kernels.update(later.kernels)
        self.threads.update(later.threads)
        for name, example in later.examples.items():
            self.show(name, example.weight, example.spot)
        for key, kernels in later.steps.items():
            self.steps.setdefault(key, kernels)
