"""Chooses cases by a seed, and by nothing that depends on their outcomes."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    size: int | None
    """None is every case."""
    seed: int

    def choose(self, groups: Mapping[str, str]) -> set[str]:
        """Choose among the keys of `groups`, which gives each case's group.

        Every group gives one case before any gives a second. A larger sample contains a smaller.
        """
        taken: Counter[str] = Counter()
        order = []
        for case in sorted(groups, key=self._rank):
            group = groups[case]
            order.append((taken[group], self._rank(group), case))
            taken[group] += 1
        return {case for _, _, case in sorted(order)[: self.size]}

    def _rank(self, name: str) -> bytes:
        return hashlib.sha256(f"{self.seed} {name}".encode()).digest()
