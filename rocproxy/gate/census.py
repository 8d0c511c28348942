"""Counts what a trace holds, part by part: for the whole run, or per occurrence of a range."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rocproxy.analysis.ranges import occurrences, positions
from rocproxy.gate import keys
from rocproxy.gate.places import Places
from rocproxy.trace import Trace

_EVERYWHERE = ["process", "rank", "tid", "time"]
_TRAITS = {
    "packets": ["kind", "symbol", "acquire", "release", "barrier"],
    "copies": ["direction"],
    "shmem": ["source", "command"],
}
_EXTRAS = {"packets": ["api", "site"], "copies": ["bytes", "api", "site"], "shmem": ["bytes"]}


@dataclass(frozen=True)
class Count:
    """How many an occurrence usually sends, and the extremes over all occurrences."""

    usual: int = 0
    least: int = 0
    most: int = 0


@dataclass
class Census:
    """The counts of one trace, by rank and key. A program without a launcher is rank 0."""

    kernels: dict[str, str]
    occurrences: int = 0
    ranks: dict[int, dict[str, Count]] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    places: Places = field(default_factory=Places)


def take_census(trace: Trace, range_name: str | None, ignore: Sequence[str]) -> Census:
    """Count a trace, without what the patterns in `ignore` match."""
    known = trace.kernels[["symbol", "name"]].dropna().to_numpy(object)
    census = Census(kernels=dict(known.tolist()))
    named = None if range_name is None else occurrences(trace.ranges, range_name)
    steps = _steps(trace, named)
    census.occurrences = len(steps)
    sizes = steps.groupby("rank").size().to_dict()
    totals: dict[tuple[int, str], np.ndarray] = {}

    def is_ignored(key: str) -> bool:
        if any(keys.matches(pattern, key, census.kernels) for pattern in ignore):
            census.ignored.add(key)
        return key in census.ignored

    for table in _TRAITS:
        for rank, rows in _parts(trace, table, named, steps):
            for its_keys, alike in _sorts(table, rows, is_ignored):
                census.places.add(its_keys, alike)
                for key in its_keys:
                    amounts = alike["bytes"] if keys.split(key)[0].endswith("bytes") else 1
                    if (rank, key) not in totals:
                        totals[rank, key] = np.zeros(sizes[rank], np.int64)
                    np.add.at(totals[rank, key], alike["step"].to_numpy(), np.asarray(amounts))

    ranks: defaultdict[int, dict[str, Count]] = defaultdict(dict)
    for (rank, key), per_step in totals.items():
        if per_step.any():
            ranks[rank][key] = _count(per_step)
    # A lone process is rank 0, whatever a variable says. A rank with no record sent nothing.
    seen = _ranks(trace)
    census.ranks = dict(
        enumerate(ranks[rank] for rank in (range(seen[-1] + 1) if seen[1:] else seen))
    )
    return census


def _count(per_step: np.ndarray) -> Count:
    # The first occurrence warms up. Of the rest, a low quantile passes over HIP's periodic barriers
    # and, unlike the median, is the same for an odd and an even number of alternating steps.
    later = np.sort(per_step[1:] if len(per_step) > 1 else per_step)
    return Count(int(later[(len(later) - 1) // 4]), int(per_step.min()), int(per_step.max()))


def _ranks(trace: Trace) -> list[int]:
    return sorted(set(trace.processes["rank"].fillna(0).tolist()))


def _steps(trace: Trace, named: pd.DataFrame | None) -> pd.DataFrame:
    """Number each rank's occurrences in time. Without a range, the run is the only one."""
    if named is None:
        return pd.DataFrame({"rank": _ranks(trace), "step": 0})
    steps = named.sort_values("start")[["rank"]].fillna(0)
    return steps.assign(step=steps.groupby("rank").cumcount())


def _parts(
    trace: Trace, table: str, named: pd.DataFrame | None, steps: pd.DataFrame
) -> Iterator[tuple[int, pd.DataFrame]]:
    """Yield each part's rank, and its rows that count, with their `step`."""
    for part in trace.scan(table, [*_EVERYWHERE, *_TRAITS[table], *_EXTRAS[table]]):
        rank = int(part["rank"].fillna(0).iloc[0])
        if "bytes" in part:
            part["bytes"] = part["bytes"].fillna(0).astype("int64")
        if named is None:
            yield rank, part.assign(step=0)
            continue
        times = part["time"]
        is_near = (named["start"] <= times.max()) & (named["end"] >= times.min()).fillna(True)
        near = named[is_near & (named["process"] == part["process"].iloc[0])]
        # A command from the GPU has no thread, so any range that is open in its process holds it.
        has_thread = part["tid"].notna()
        for rows, ranges in ((part[has_thread], near), (part[~has_thread], near.assign(kind=""))):
            if len(rows) and len(ranges):
                labels, held = zip(*positions(ranges, rows), strict=True)
                step = steps["step"].loc[[*labels]].to_numpy().repeat([*map(len, held)])
                yield rank, rows.iloc[np.concatenate(held)].assign(step=step)


def _sorts(
    table: str, rows: pd.DataFrame, is_ignored: Callable[[str], bool]
) -> Iterator[tuple[list[str], pd.DataFrame]]:
    """Yield the rows that are alike, with the keys that count them, the most telling first."""
    for traits, alike in rows.groupby(_TRAITS[table], observed=True, dropna=False):
        its_keys = _keys(table, ["unknown" if pd.isna(trait) else trait for trait in traits])
        # An ignored kernel must leave the totals too, or ignoring it would achieve nothing.
        if not is_ignored(its_keys[0]):
            yield [key for key in its_keys if not is_ignored(key)], alike


def _keys(table: str, traits: list[object]) -> list[str]:
    if table == "copies":
        return [f"copies.{traits[0]}", f"bytes.{traits[0]}"]
    if table == "shmem":
        return [f"{group}.{traits[0]} {traits[1]}" for group in ("shmem", "shmem_bytes")]
    kind, symbol, acquire, release, barrier = traits
    header = keys.fence(str(kind), str(acquire), str(release), bool(barrier))
    return [f"kernels.{symbol}"] * (kind == "dispatch") + [f"kinds.{kind}", f"fences.{header}"]
