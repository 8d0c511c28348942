"""Which of a job's ranks a trace lacks."""

from collections.abc import Iterator, Sequence, Set

from rocproxy.text import first_few
from rocproxy.trace.files.store import Launch
from rocproxy.trace.ranks import rank_and_size, spans_hosts
from rocproxy.trace.records import Row


def untraced(launches: Sequence[Launch]) -> Iterator[tuple[int, str]]:
    """Yield a count and a sentence if some of the ranks beside ours ran without rocproxy."""
    size = max((launch.world_size or 0 for launch in launches), default=0)
    seen = {launch.rank for launch in launches if launch.rank is not None and launch.rank < size}
    if len(seen) < size:
        yield size - len(seen), f"The trace lacks {lacking(seen, size)}."


def out_of_reach(processes: Sequence[Row], launches: Sequence[Launch]) -> Iterator[tuple[int, str]]:
    """Yield a count and a sentence if the traced launcher started ranks on other hosts.

    On one host, a rank without a process is not missing: it used no GPU.
    """
    if len(launches) != 1 or (launches[0].world_size or 1) > 1:
        return
    size, seen = 0, set()
    for process in processes:
        variables = dict(text.partition("=")[::2] for text in process["variables"])
        rank, its_size = rank_and_size(variables)
        if rank is not None and rank < (its_size or 0) and spans_hosts(variables):
            size = max(size, its_size or 0)
            seen.add(rank)
    if len(seen) < size:
        yield (
            size - len(seen),
            f"The trace lacks {lacking(seen, size)}. The job spans several hosts, so put rocproxy "
            "inside the launcher, as in `mpirun rocproxy trace -- app`.",
        )


def lacking(seen: Set[int], size: int) -> str:
    """Name the ranks below `size` that were not seen: "2 of the job's 4 ranks: 1, 3"."""
    count = size - sum(rank < size for rank in seen)
    unseen = (str(rank) for rank in range(size) if rank not in seen)
    return f"{count:,} of the job's {size:,} ranks: {first_few(unseen, count)}"
