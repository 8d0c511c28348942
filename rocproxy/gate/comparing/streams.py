"""Records which work shares a stream, and finds the work that has moved.

A stream's number depends on the start-up and on which thread comes first, so a stream is known by
what it does. The key `streams.LABEL` says how many streams are alike, and `streams.LABEL KEY` how
often each launched a kernel or got a call. Labels of null streams begin with NULL. If there is only
one stream, its work is not listed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from rocproxy.gate.baseline.model import STREAMS, Expected
from rocproxy.gate.counting.counts import RankCounts, Stream

NULL = "null"

_Kind = tuple[bool, tuple[tuple[str, int], ...]]
"""Streams that are alike: whether they are null streams, and their work in order."""


class StreamChange(NamedTuple):
    """A key whose rows are on other streams, how many streams had and have them, and where to."""

    key: str
    before: int
    now: int
    to_null: bool
    joins: str | None
    """A key of the stream that it has moved to."""


def record(runs: Sequence[RankCounts], is_steady: Callable[[str], bool]) -> dict[str, Expected]:
    """Return the keys for a rank's streams: none if the runs used theirs in different ways."""
    first = runs[0]
    steady = {key for stream in first.streams for key in stream.work if is_steady(key)}
    for is_exact in (True, False):
        recorded = _keys_of(_kinds(first.streams, steady, is_exact), is_exact)
        if not any(any(moves(recorded, first.later[""], run, steady)) for run in runs[1:]):
            return recorded
    return {}


def _keys_of(kinds: Counter[_Kind], is_exact: bool) -> dict[str, Expected]:
    recorded, labels = {}, Counter[bool]()
    for (is_null, work), alike in sorted(kinds.items()):
        labels[is_null] += 1
        label = f"{NULL}{labels[True] if labels[True] > 1 else ''}" if is_null else labels[False]
        # No number says that it differs from run to run.
        recorded[f"{STREAMS}.{label}"] = Expected.within(alike * is_exact, alike)
        for key, amount in work if kinds.total() > 1 or not is_exact else ():
            recorded[f"{STREAMS}.{label} {key}"] = Expected.within(amount, amount)
    return recorded


def moves(
    recorded: Mapping[str, Expected], steps: int, found: RankCounts, steady: Collection[str]
) -> Iterator[StreamChange]:
    """Yield those of the `steady` keys that have moved. The baseline had `steps` later steps."""
    if bool(steps) != bool(found.later[""]):
        return
    before, is_exact = _streams_of(recorded)
    now = found.streams
    if len(before) == 1 and not before[0].work:
        before, steps = [Stream(before[0].is_null, _totals(now))], found.later[""]
    common = _totals(before).keys() & _totals(now).keys() & set(steady)
    if steps != found.later[""]:
        if found.first_steps == 1 and (rotating := _rotating(before, steps)):
            before, now = _pooled(before, rotating), _pooled(now, rotating)
        before, now = _per_step(before, steps), _per_step(now, found.later[""])
    totals = [{key: its[key] for key in common} for its in map(_totals, (before, now))]
    is_exact = is_exact and totals[0] == totals[1] and all(totals[0].values())
    old, new = (_kinds(streams, common, is_exact) for streams in (before, now))
    if old != new:
        yield from _differences(old, new)


def _streams_of(recorded: Mapping[str, Expected]) -> tuple[list[Stream], bool]:
    work: defaultdict[str, dict[str, int]] = defaultdict(dict)
    alike = {}
    for key, expected in recorded.items():
        label, _, user = key.removeprefix(f"{STREAMS}.").partition(" ")
        if not user:
            alike[label] = expected
        elif expected.high:  # A rank has 0 for what only the others do on this stream.
            work[label][user] = expected.high
    streams = [
        Stream(label.startswith(NULL), work[label])
        for label, expected in alike.items()
        for _ in range(min(expected.high, 1 << 20))
    ]
    return streams, all(one.low == one.high for one in alike.values())


def _totals(streams: Sequence[Stream]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for stream in streams:
        totals.update(stream.work)
    return totals


def _rotating(streams: Sequence[Stream], steps: int) -> set[str]:
    """Return the keys that take turns among streams, as with a pool."""
    users = Counter(key for stream in streams for key in stream.work)
    return {key for _, work in streams for key, n in work.items() if n % steps and users[key] > 1}


def _pooled(streams: Sequence[Stream], rotating: Collection[str]) -> list[Stream]:
    """Give the rotating keys a stream of their own, as their company depends on the steps run."""
    pools, others = {False: Counter[str](), True: Counter[str]()}, []
    for is_null, work in streams:
        pools[is_null].update({key: n for key, n in work.items() if key in rotating})
        others.append(Stream(is_null, {key: n for key, n in work.items() if key not in rotating}))
    return [*others, *(Stream(is_null, work) for is_null, work in pools.items())]


def _per_step(streams: Sequence[Stream], steps: int) -> list[Stream]:
    """Return the work of one step. It is 0 where the steps differ."""
    return [
        Stream(is_null, {key: 0 if n % steps else n // steps for key, n in work.items()})
        for is_null, work in streams
    ]


def _kinds(streams: Sequence[Stream], keys: Collection[str], is_exact: bool) -> Counter[_Kind]:
    """Count the streams that are alike. Unless `is_exact`, each kind and key counts once."""
    kinds: Counter[_Kind] = Counter()
    for is_null, work in streams:
        if own := tuple(sorted((k, n if is_exact else 1) for k, n in work.items() if k in keys)):
            kinds[is_null, own] = kinds[is_null, own] + 1 if is_exact else 1
    return kinds


def _differences(old: Counter[_Kind], new: Counter[_Kind]) -> Iterator[StreamChange]:
    """Pair each stream that changed with the one most like it, and yield where they differ."""
    gone, come = (
        [(null, dict(work)) for null, work in (a - b).elements()]
        for a, b in ((old, new), (new, old))
    )
    arrivals: dict[str, tuple[bool, dict[str, int]]] = {}
    changed: set[str] = set()
    for is_null, work in sorted(come, key=lambda stream: -len(stream[1])):
        like = [one for one in gone[:64] if one[0] == is_null and one[1].keys() & work.keys()]
        was: dict[str, int] = {}
        if like:
            gone.remove(best := max(like, key=lambda one: len(one[1].keys() & work.keys())))
            was = best[1]
        changed |= {key for key, _ in was.items() ^ work.items()}
        arrivals |= {key: (is_null, was) for key in work if work[key] > was.get(key, 0)}
    changed.update(key for _, work in gone for key in work)
    before, now = (
        Counter(key for _, work in kinds.elements() for key, _ in work) for kinds in (old, new)
    )
    for key in sorted(changed):
        to_null, company = arrivals.get(key, (False, {}))
        joins = max((one for one in company if one != key), default=None)  # a kernel, if any
        yield StreamChange(key, before[key], now[key], to_null, joins)
