"""What a rule is, and what it judges."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.finding import Finding, Spot
from rocproxy.analysis.findings.tally import PatternTally


@dataclass(frozen=True)
class SenderCounts:
    """A queue and what was counted in it. Without a `queue`, the copies of a process."""

    queue: int | None
    process: int | None
    rank: int | None
    gpu: int | None
    slots: int | None
    tally: PatternTally

    def __getitem__(self, name: Hashable) -> int:
        return self.tally.counts[name]

    def example(self, name: Hashable) -> Spot:
        """Return its example of a pattern."""
        spot = self.tally.examples[name].spot
        return replace(spot, process=self.process, rank=self.rank, queue=self.queue)


@dataclass(frozen=True)
class Evidence:
    """All that was counted."""

    senders: list[SenderCounts]
    whole_ranks: list[int]
    """The ranks of which every packet was recorded."""

    def grouped(self, *keys: str) -> Iterable[list[SenderCounts]]:
        """Return the senders that have those attributes in common."""
        groups: defaultdict[Any, list[SenderCounts]] = defaultdict(list)
        for sender in self.senders:
            groups[tuple(getattr(sender, key) for key in keys)].append(sender)
        return groups.values()


@dataclass(frozen=True)
class Rule:
    """A pattern: how to count it in a block, and how to judge the counts."""

    name: str
    count: Callable[[Block, PatternTally], None]
    judge: Callable[[Evidence], Iterable[Finding]]
    needs: Sequence[Sequence[str]] = ()
    """Names from `imported.LACKS`. It is judged if the trace has one of each of these lists."""


class Who(TypedDict):
    """The fields of a Finding that say where it is."""

    example: Spot
    queues: list[int]
    ranks: list[int]


def who(senders: Sequence[SenderCounts], name: Hashable) -> Who:
    """Say where a pattern is, with an example from the sender that has most of it."""
    return Who(
        example=max(senders, key=lambda sender: sender[name]).example(name),
        queues=sorted({sender.queue for sender in senders if sender.queue is not None}),
        ranks=sorted({sender.rank for sender in senders if sender.rank is not None}),
    )


def total(senders: Iterable[SenderCounts], name: Hashable) -> int:
    """Add up one count."""
    return sum(sender[name] for sender in senders)


def share(part: int, whole: int, nouns: str) -> str:
    """Return "60 of 120 launches (50%)"."""
    return f"{part:,} of {whole:,} {nouns} ({part / whole:.0%})"
