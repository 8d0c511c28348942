"""Gives the counter's keys the names under which a comparison shows them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rocproxy.analysis.counts import count_ranks
from rocproxy.analysis.diff.packets import NO_RANK
from rocproxy.analysis.work import DOUBT_OF_A_WAIT, WAIT_GROUPS, WORK_GROUPS
from rocproxy.trace import Trace
from rocproxy.trace.names import comparable
from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.packets import KINDS

Counts = Counter[tuple[str, str]]
"""A rank's counts, by the `what` and the `name` of a Count."""


@dataclass(frozen=True)
class Count:
    """A count that differs. A kernel's `name` is its symbol."""

    what: str
    name: str
    a: int
    b: int


@dataclass(frozen=True)
class Subject:
    """One value of `Count.what`."""

    prefix: str
    """The counter's keys for it start with this, and go on with `Count.name`."""
    title: str
    needs: str | None = None
    """A feature of the recording without which it is not counted."""
    by_kernel: bool = False
    """Whether `Count.name` is a kernel's symbol."""


# In the order in which they are shown.
SUBJECTS = {
    "kind": Subject("kinds.", "packets"),
    "kernel": Subject("kernels.", "kernel", by_kernel=True),
    **{
        group: Subject(f"{group}.", group.replace("_", " "), "compute", by_kernel=True)
        for group in (*WORK_GROUPS, *WAIT_GROUPS)
    },
    "fences": Subject("fences.", "fences"),
    "copies": Subject("copies.", "copies"),
    "copy_bytes": Subject("bytes.", "bytes copied"),
    "rccl": Subject("rccl.", "RCCL calls", "rccl"),
    "rccl_bytes": Subject("rccl_bytes.", "RCCL bytes", "rccl"),
    "shmem": Subject("shmem.device ", "rocSHMEM commands", "shmem"),
    "shmem_bytes": Subject("shmem_bytes.device ", "rocSHMEM bytes", "shmem"),
    "shmem_host": Subject("shmem.host ", "rocSHMEM host calls", "shmem_api"),
    "shmem_host_bytes": Subject("shmem_bytes.host ", "rocSHMEM host bytes", "shmem_api"),
}
_USUAL_ORDER = {name: place for place, name in enumerate((*KINDS, *DIRECTIONS))}


def counts_by_rank(
    trace: Trace, unknown: Collection[str], left_out: Collection[str], renamed: Mapping[str, str]
) -> dict[int, Counts]:
    """Count a trace, except for what is `unknown` and the subjects that are `left_out`."""
    ranks = {}
    for rank, by_key in count_ranks(trace, unknown).items():
        counts = ranks[NO_RANK if rank is None else rank] = Counts()
        for what, subject in SUBJECTS.items():
            if what in left_out:
                continue
            names = [key[len(subject.prefix) :] for key in by_key if key.startswith(subject.prefix)]
            for name in sorted(names, key=lambda name: _USUAL_ORDER.get(name, 0)):
                shown = name
                if subject.by_kernel:
                    symbol = comparable(name) if "symbols" in unknown else name
                    shown = renamed.get(symbol, symbol)
                counts[what, shown] += by_key[subject.prefix + name]
    return ranks


def changed_counts(a: Counts, b: Counts) -> list[Count]:
    """Return the counts that differ between two ranks, by more than a kernel's waits explain."""

    def differs(what: str, name: str) -> bool:
        waits, each = DOUBT_OF_A_WAIT.get(what, ("", 0))
        doubt = each * (a[waits, name] + b[waits, name])
        return what not in WAIT_GROUPS and abs(a[what, name] - b[what, name]) > doubt

    return [Count(*key, a[key], b[key]) for key in dict.fromkeys([*a, *b]) if differs(*key)]
