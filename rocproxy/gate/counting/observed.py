"""What a trace sent of one key, step by step."""

from collections.abc import Iterable
from typing import NamedTuple


class Seen(NamedTuple):
    """The steps that had one amount. They are numbered from 0, which is the first."""

    amount: int
    steps: int
    earliest: int
    latest: int


class Observed(NamedTuple):
    """A key's amounts. The whole run counts as a first step that has no later ones."""

    first: tuple[int, int] = (0, 0)
    """The least and the most in a first step. Each process or thread with steps has one."""
    later: tuple[Seen, ...] = ()
    """By rising amount."""
    largest: int = 0
    """For a size, the most that one launch or copy has."""

    @classmethod
    def of(
        cls, first: tuple[int, int], seen: Iterable[Seen], steps: int, largest: int
    ) -> "Observed":
        """Return the amounts of so many later steps. Those that `seen` lacks had none."""
        later = sorted(seen)
        if empty := steps - sum(one.steps for one in later):
            later.insert(0, Seen(0, empty, 0, steps))
        return cls(first, tuple(later), largest)

    @property
    def steps(self) -> int:
        """The number of later steps."""
        return sum(one.steps for one in self.later)

    @property
    def usual(self) -> int:
        """The most common amount of the later steps. Of several, it is the lowest."""
        return max(self.later, key=lambda one: one.steps).amount if self.later else self.first[1]

    @property
    def quartile(self) -> int:
        """The lower quartile of the later steps, which passes over HIP's periodic barriers."""
        skipped = (self.steps - 1) // 4
        for one in self.later:
            if (skipped := skipped - one.steps) < 0:
                return one.amount
        return self.first[1]

    @property
    def extremes(self) -> tuple[int, int]:
        """The least and the most of the later steps, or of the first if there is no other."""
        return (self.later[0].amount, self.later[-1].amount) if self.later else self.first

    @property
    def most(self) -> int:
        """The most of any step."""
        return max(self.first[1], self.extremes[1])

    @property
    def total(self) -> int:
        """The sum over the later steps."""
        return sum(one.amount * one.steps for one in self.later)

    def outside(self, low: float, high: float) -> list[Seen]:
        """Return the later amounts that are not from `low` to `high`."""
        return [one for one in self.later if not low <= one.amount <= high]
