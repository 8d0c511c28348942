"""The steps that were counted in each queue, put together by step and by process."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from rocproxy.analysis.findings.senders import SenderCounts, total
from rocproxy.analysis.findings.tally import Example

_LEAST_REPEATS = 10
_MAIN_SHARE = 0.1  # of a process's launches; a step with fewer can be a loop of the set-up
_PHASE_SHARE = 0.4  # a step with so many is no set-up, even if it comes before the main one
_COVERED_SHARE = 0.5


@dataclass(frozen=True)
class Step:
    """A step, and all the queues that repeat it."""

    key: Hashable
    senders: list[SenderCounts]

    @cached_property
    def kernels(self) -> tuple[str | None, ...]:
        """The names of its kernels, in order."""
        return max(self.senders, key=lambda one: one[self.key]).tally.steps[self.key]

    def total(self, name: str) -> int:
        """Return one of the step's counts, over all queues."""
        return total(self.senders, (self.key, name))

    def by_stream(self, name: str = "launches") -> Counter[Hashable]:
        """Return a count in whole steps for each stream, or each queue if streams are unknown."""
        counts: Counter[Hashable] = Counter()
        for one in self.senders:
            for stream in one.tally.step_streams[self.key]:
                track = (one.queue,) if stream is None else (one.process, stream)
                counts[track] += one[self.key, name, stream]
        return Counter({track: count // len(self.kernels) for track, count in counts.items()})

    @cached_property
    def repeats(self) -> int:
        """How often it ran on the stream with most of it."""
        return max(self.by_stream().values())

    @cached_property
    def launches(self) -> int:
        """Its launches on all streams."""
        return self.by_stream().total() * len(self.kernels)

    def examples(self, name: Hashable) -> list[Example]:
        """Return each queue's example of that name."""
        return [one.tally.examples[name] for one in self.senders]


def steps_of(senders: Iterable[SenderCounts]) -> list[Step]:
    """Return the distinct steps of some queues, the one with the most launches first."""
    by_key = defaultdict(list)
    for sender in senders:
        for key in sender.tally.steps:
            by_key[key].append(sender)
    return sorted((Step(key, ours) for key, ours in by_key.items()), key=lambda one: -one.launches)


@dataclass(frozen=True)
class Loop:
    """The steps that make up most of a process's launches."""

    repeats: int
    """Of the main step, which has the most launches."""
    span: tuple[int, int]
    """From the first launch of any of the steps to the last."""
    warm: tuple[int, int]
    """The same, without the set-up's loops and the first two repeats."""


def loop_of(senders: list[SenderCounts]) -> Loop | None:
    """Return the loop of one process's queues, or None if its launches do not repeat enough."""
    launches = total(senders, "launches")
    steps = [step for step in steps_of(senders) if step.launches >= _MAIN_SHARE * launches]
    if not steps or sum(step.launches for step in steps) < _COVERED_SHARE * launches:
        return None
    if sum(step.repeats for step in steps) < _LEAST_REPEATS:
        return None
    proper = [
        step
        for step in steps
        if step.launches >= _PHASE_SHARE * launches or {*step.kernels} & {*steps[0].kernels}
    ]
    first, last = _span(one for step in steps for one in step.examples(step.key))
    warm, _ = _span(one for step in proper for one in step.examples((step.key, "warm")))
    return Loop(repeats=steps[0].repeats, span=(first, last), warm=(warm, last))


def _span(examples: Iterable[Example]) -> tuple[int, int]:
    firsts, lasts = zip(*(one.times for one in examples if one.times), strict=True)
    return min(firsts), max(lasts)
