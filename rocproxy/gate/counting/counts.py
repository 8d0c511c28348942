"""Counts what a trace holds, part by part: for the whole run, or per occurrence of a range."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.collectives import rccl_processes
from rocproxy.analysis.transfers import dispatching_by_workers
from rocproxy.gate import keys
from rocproxy.gate.counting.observed import Observed, Seen
from rocproxy.gate.counting.per_step import StepAmounts, count_steps
from rocproxy.gate.counting.places import Places
from rocproxy.gate.counting.row_keys import RowKeys, WorkKeys, counted_tables
from rocproxy.gate.counting.rows import RowChooser
from rocproxy.gate.counting.steps import CountedSteps
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.steps.found import Steps


class Stream(NamedTuple):
    """What a stream was used for: its launches and calls by key. Its number does not repeat."""

    is_null: bool
    work: Mapping[str, int]


@dataclass
class RankCounts:
    """What one rank sent."""

    later: dict[str, int]
    """By scope, the number of steps after the first, and of gaps."""
    observed: dict[str, Observed] = field(default_factory=dict)
    streams: list[Stream] = field(default_factory=list)
    first_steps: int = 1
    """One for each process or thread that runs steps."""
    ignored_calls: int = 0
    """The most of one step or gap."""

    def of(self, key: str) -> Observed:
        """Return the amounts of any key."""
        return self.observed.get(key) or Observed.of((0, 0), (), self.later[keys.scope_of(key)], 0)

    def renamed(self, symbols: Mapping[str, str]) -> "RankCounts":
        """Return the same counts, with some kernels under other symbols."""
        observed = {keys.renamed(key, symbols): one for key, one in self.observed.items()}
        streams = [
            Stream(is_null, {keys.renamed(key, symbols): n for key, n in work.items()})
            for is_null, work in self.streams
        ]
        return replace(self, observed=observed, streams=streams)


@dataclass
class TraceCounts:
    """The counts of one trace. A program without a launcher is rank 0."""

    kernels: dict[str, str]
    """The readable name of each symbol."""
    occurrences: int
    ranks: dict[int, RankCounts]
    ignored: set[str]
    """The keys that occurred, and that a pattern in `ignore` matched."""
    set_up: set[str]
    """The keys of calls that allocate, load, create or destroy."""
    has_threads: bool
    """Whether several threads of a process sent work through HIP, as they do with RCCL."""
    shares_a_stream: bool
    places: Places
    notes: tuple[str, ...] = ()
    """Which steps were counted, if not all."""
    has_all_steps: bool = True
    """Whether it has each step that was asked for, which a pause can prevent."""

    def renamed(self, symbols: Mapping[str, str]) -> "TraceCounts":
        """Return the same counts, with some kernels under other symbols."""
        if not symbols:
            return self
        kept = {symbol: name for symbol, name in self.kernels.items() if symbol not in symbols}
        names = {old: self.kernels.get(new, new) for new, old in symbols.items()}
        return replace(
            self,
            kernels=kept | names,
            ranks={rank: own.renamed(symbols) for rank, own in self.ranks.items()},
            places=self.places.renamed(symbols),
        )


def count_trace(
    trace: Trace, chosen: Steps | None, ignore: Sequence[str], lacks: Collection[str]
) -> TraceCounts:
    """Count a trace or its `chosen` steps, without what `ignore` matches or `lacks` hides."""
    [kernels] = aggregate(trace, "kernels", [_KernelNames()])
    if "symbols" in lacks:  # The keys then hold names, even if this trace has symbols.
        kernels = {name: name for name in kernels.values()}
    has_gaps = trace.recorded_steps is None and trace.selection is None
    steps = None if chosen is None else CountedSteps(chosen, has_gaps)
    by_workers = dispatching_by_workers(trace)
    choosers = [
        RowChooser(RowKeys(table, lacks, by_workers), steps, ignore, kernels)
        for table in counted_tables(lacks)
    ]
    if trace.computed:
        choosers.append(RowChooser(WorkKeys(), steps, ignore, kernels))
    amounts = count_steps(trace, choosers, steps)

    recorded = sorted(set(trace.processes["rank"].fillna(0).tolist()))
    # A lone process becomes rank 0, whatever rank its environment gave it. In a job, a rank that
    # left no record is listed as having sent nothing.
    numbers = range(recorded[-1] + 1) if len(recorded) > 1 else recorded
    ranks = _by_rank(amounts, steps, numbers)
    threads = {(process, tid) for process, _, tid in amounts.senders}
    streams = {(process, stream) for process, stream, _ in amounts.senders}
    return TraceCounts(
        kernels=kernels,
        occurrences=steps.firsts.total() + steps.later[""].total() if steps else len(recorded),
        ranks=dict(enumerate(ranks.values())),
        ignored=amounts.ignored,
        set_up=amounts.set_up,
        has_threads=len(threads) > len({process for process, _ in threads})
        or bool(rccl_processes(trace)),
        shares_a_stream=len(amounts.senders) > len(streams),
        places=Places(trace, choosers, steps),
    )


def _by_rank(
    amounts: StepAmounts, steps: CountedSteps | None, numbers: Iterable[int]
) -> dict[int, RankCounts]:
    ranks = {rank: RankCounts({"": 0, keys.BETWEEN: 0}) for rank in numbers}
    if steps:
        for rank, own in ranks.items():
            own.later = {scope: spans[rank] for scope, spans in steps.later.items()}
            own.first_steps = steps.firsts[rank]
    for rank, key, observed in _observed(amounts, ranks):
        ranks[rank].observed[key] = observed
    for rank, stream in _streams(amounts, ranks):
        ranks[rank].streams.append(stream)
    for (rank, _), calls in amounts.ignored_calls.items():
        ranks[rank].ignored_calls = max(ranks[rank].ignored_calls, calls)
    return ranks


def _observed(
    amounts: StepAmounts, ranks: Mapping[int, RankCounts]
) -> Iterator[tuple[int, str, Observed]]:
    firsts: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    later: defaultdict[tuple[int, str], list[Seen]] = defaultdict(list)
    for (rank, key, _), amount in amounts.first.items():
        firsts[rank, key].append(amount)
    for (rank, key, _), seen in amounts.later.items():
        later[rank, key].append(seen)
    # Most kernels are sent alike, and so can share one value.
    shared = cache(Observed.of)
    for rank, key in {**firsts, **later}:
        first, own = firsts.get((rank, key), [0]), ranks[rank]
        ends = min(first) if len(first) == own.first_steps else 0, max(first)
        steps, largest = own.later[keys.scope_of(key)], amounts.largest[keys.unscoped(key)]
        yield rank, key, shared(ends, tuple(later.get((rank, key), ())), steps, largest)


def _streams(amounts: StepAmounts, ranks: Mapping[int, RankCounts]) -> Iterator[tuple[int, Stream]]:
    """Yield the streams of the later steps, or of the first if there is no other."""
    found: defaultdict[tuple[int, int, int], dict[str, int]] = defaultdict(dict)
    for (rank, process, stream, key, is_first), rows in amounts.streams.items():
        if is_first != bool(ranks[rank].later[""]):
            found[rank, process, stream][key] = rows
    for (rank, _, stream), work in found.items():
        yield rank, Stream(stream == 0, work)


class _KernelNames:
    columns = ("symbol", "name")

    def empty(self) -> dict[str, str]:
        return {}

    def of_part(self, part: Columns) -> dict[str, str]:
        pairs = Groups(part, self.columns).labels()
        # Where a trace lacks symbols, a kernel is known by its name.
        return {symbol or name: name for symbol, name in pairs if name is not None}

    def merge(self, earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
        earlier.update(later)
        return earlier
