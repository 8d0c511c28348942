"""The counts that the rules judge, and helpers for describing them in a finding."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, TypeVar

from rocproxy.analysis.findings.finding import Spot
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.trace import Trace

Counts = TypeVar("Counts")


@dataclass(frozen=True)
class SenderCounts:
    """What was counted in one queue or, if `queue` is None, in the copies of one process."""

    queue: int | None
    process: int | None
    rank: int | None
    gpu: int | None
    slots: int | None
    tally: PatternTally

    def __getitem__(self, name: Hashable) -> int:
        return self.tally.counts[name]

    def example(self, name: Hashable) -> Spot:
        """Return this sender's example of a pattern."""
        spot = self.tally.examples[name].spot
        return replace(spot, process=self.process, rank=self.rank, queue=self.queue)


@dataclass(frozen=True)
class Evidence:
    """Everything that has been counted in a trace."""

    trace: Trace
    senders: Sequence[SenderCounts] = ()
    """The counts of `packets` and `copies`."""
    other_counts: dict[Callable[[Trace], Any], Any] = field(default_factory=dict)
    """The counts of other tables, by the function that made them."""

    def counted(self, count: Callable[[Trace], Counts]) -> Counts:
        """Return `count(trace)`. It is called once, however many rules ask for it."""
        if count not in self.other_counts:
            self.other_counts[count] = count(self.trace)
        counts: Counts = self.other_counts[count]
        return counts

    def grouped(self, *keys: str) -> Iterable[list[SenderCounts]]:
        """Return the senders, in groups that have equal values of the attributes `keys`."""
        groups: defaultdict[Any, list[SenderCounts]] = defaultdict(list)
        for sender in self.senders:
            groups[tuple(getattr(sender, key) for key in keys)].append(sender)
        return groups.values()


class FindingPlace(TypedDict):
    """The fields of a Finding that say where it is."""

    example: Spot
    queues: list[int]
    ranks: list[int]


def place_of(senders: Sequence[SenderCounts], name: Hashable) -> FindingPlace:
    """Return where a pattern occurs, with an example from the sender that has most of it."""
    return FindingPlace(
        example=max(senders, key=lambda sender: sender[name]).example(name),
        queues=sorted({sender.queue for sender in senders if sender.queue is not None}),
        ranks=sorted({sender.rank for sender in senders if sender.rank is not None}),
    )


def total(senders: Iterable[SenderCounts], name: Hashable) -> int:
    """Return the sum of one count over all `senders`."""
    return sum(sender[name] for sender in senders)


def share(part: int, whole: int, nouns: str) -> str:
    """Return "60 of 120 launches (50%)"."""
    return f"{part:,} of {whole:,} {nouns} ({part / whole:.0%})"
