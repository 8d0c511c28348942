"""The counts of one queue or process, and helpers for describing them in a finding."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

from rocproxy.analysis.findings.finding import Spot
from rocproxy.analysis.findings.tally import PatternTally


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


class FindingPlace(TypedDict):
    """The fields of a Finding that say where it is."""

    example: Spot
    queues: list[int]
    ranks: list[int]
    processes: frozenset[int | None]


def place_of(senders: Sequence[SenderCounts], name: Hashable) -> FindingPlace:
    """Return where a pattern occurs, with an example from the sender that has most of it."""
    return FindingPlace(
        example=max(senders, key=lambda sender: sender[name]).example(name),
        queues=sorted({sender.queue for sender in senders if sender.queue is not None}),
        ranks=sorted({sender.rank for sender in senders if sender.rank is not None}),
        processes=frozenset(sender.process for sender in senders),
    )


def total(senders: Iterable[SenderCounts], name: Hashable) -> int:
    """Return the sum of one count over all `senders`."""
    return sum(sender[name] for sender in senders)


def share(part: int, whole: int, nouns: str) -> str:
    """Return "60 of 120 launches (50%)"."""
    return f"{part:,} of {whole:,} {nouns} ({part / whole:.0%})"
