"""Translates between a packet's index as the program knows it and its index in the GPU's ring.

They differ by the packets that plugins injected before it.
"""

from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass
class Injections:
    """The packets that were injected into one queue. A checkpoint keeps it."""

    earlier: int = 0
    """How many lie before every packet that is still of interest."""
    recent: list[int] = field(default_factory=list)
    """For each of the others, the index of the program's next packet. They rise."""

    def add(self, changes: NDArray[np.void]) -> None:
        """Take ChangeRecords of this queue."""
        injected = changes[changes["offset"] != 0]
        self.recent += (injected["index"].astype(np.int64) + (injected["offset"] > 0)).tolist()

    def forget_before(self, index: int) -> None:
        """Give up translating the packets before `index`."""
        count = bisect_left(self.recent, index)
        self.earlier += count
        del self.recent[:count]

    def in_ring(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return where the GPU finds these packets of the program."""
        before = np.array(self.recent, np.int64).searchsorted(indices, "right")
        return indices + self.earlier + before

    def of_program(self, index: int) -> int:
        """Return the program's packet at this index of the ring, or else the next one."""
        highest = index - self.earlier
        candidates = np.arange(highest - len(self.recent), highest + 1)
        return int(candidates[self.in_ring(candidates).searchsorted(index)])
