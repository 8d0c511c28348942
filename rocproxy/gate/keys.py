"""The gate's keys: those of `analysis.counts`, and more on calls and on the shapes of launches.

    calls.hipMalloc         HIP calls, other than launches; `calls.captured` only built a graph
    pageable.host_to_device the copies that touch pageable memory
    pieces.host_to_device   the asynchronous copies that HIP makes of those calls
    fills.all, bytes.filled fills, and their size
    items._Z5saxpyPf        a kernel's work-items over all its launches; likewise `workgroups`,
                            `scratch`, and the launches that are `unordered`
    between.KEY             the same, for what is sent between two steps

Stored baselines hold these keys, so they cannot change.
"""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product

from rocproxy.analysis import counts
from rocproxy.analysis.counts import fence_name, split
from rocproxy.analysis.work import WAIT_GROUPS, WORK_GROUPS
from rocproxy.trace.names import origin_of
from rocproxy.trace.tables.calls import OPERATIONS
from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.packets import KINDS, SCOPES

BETWEEN = "between."
CAPTURED, GRAPH_LAUNCHES = "calls.captured", "calls.hipGraphLaunch"
FILLS, FILLED = "fills.all", "bytes.filled"

SHAPES = {
    "items": "work-items of {}",
    "workgroups": "workgroups of {}",
    "scratch": "bytes of scratch of {}",
    "unordered": "launches without the barrier bit of {}",
}
GROUPS = {
    "calls": "{} calls",
    **counts.GROUPS,
    "pageable": "{} copies of pageable memory",
    "pieces": "{} copies by a copy engine",
    "fills": "fills",
    **SHAPES,
}
"""Each group, and how one of its counts is put in words."""

WORK = (*WORK_GROUPS, *WAIT_GROUPS)
"""The groups that add up a column of `counters`."""

BY_KERNEL = ("kernels", *SHAPES, *WORK)
"""The groups whose names are kernels."""

_WAYS = (*DIRECTIONS, "unknown")
KNOWN_NAMES = {
    "kinds": KINDS,
    "fences": tuple(fence_name(*one) for one in product(KINDS, SCOPES, SCOPES, (True, False))),
    "copies": _WAYS,
    "rccl": OPERATIONS,
    "rccl_bytes": OPERATIONS,
    "pageable": _WAYS,
    "pieces": _WAYS,
    "fills": (split(FILLS)[1],),
    "bytes": (*_WAYS, split(FILLED)[1]),
}
"""Every name that can occur, for the groups whose names do not depend on the program."""

_OWN_WORDS = {
    CAPTURED: "calls captured into graphs",
    GRAPH_LAUNCHES: "graph launches",
    FILLED: "bytes filled",
}
_MOST_CHOICES = 10


def unscoped(key: str) -> str:
    """Return a key without its prefix BETWEEN."""
    return key.removeprefix(BETWEEN)


def scope_of(key: str) -> str:
    """Return BETWEEN, or nothing for a key of the steps themselves."""
    return BETWEEN if key.startswith(BETWEEN) else ""


def group_of(key: str) -> str:
    """Return the group of a key of any scope."""
    return split(unscoped(key))[0]


def kernel_of(key: str) -> str | None:
    """Return the symbol in a key, if it is about a kernel."""
    group, name = split(unscoped(key))
    return name if group in BY_KERNEL else None


def renamed(key: str, symbols: Mapping[str, str]) -> str:
    """Return a key with its kernel's symbol replaced, if `symbols` has another."""
    symbol = kernel_of(key)
    return key.removesuffix(symbol) + symbols[symbol] if symbol and symbol in symbols else key


def readable(key: str, kernels: Mapping[str, str]) -> str:
    """Return a key in words. `kernels` gives the name to show for each symbol."""
    group, name = split(key := unscoped(key))
    shown = kernels.get(name, name) if group in BY_KERNEL else name
    return _OWN_WORDS.get(key) or GROUPS[group].format(shown)


def is_size(key: str) -> bool:
    """Say whether a key adds up a column. Any other key counts rows."""
    return counts.is_size(unscoped(key)) or group_of(key) in SHAPES or is_work(key)


def is_work(key: str) -> bool:
    """Say whether a key adds up what the simulator counted of a kernel."""
    return group_of(key) in WORK


def is_barrier(key: str) -> bool:
    """Say whether a key counts barrier packets, whose number can depend on timing."""
    return unscoped(key).startswith(("kinds.barrier_", "fences.barrier_"))


def is_poll(key: str) -> bool:
    """Say whether a key counts runs of polls, whose number can depend on timing too."""
    return group_of(key) == "calls" and key.endswith("Query")


def is_transfer_call(key: str) -> bool:
    """Say whether a key counts a function that copies or fills."""
    return unscoped(key).startswith(("calls.hipMemcpy", "calls.hipDrvMemcpy", "calls.hipMemset"))


def is_of_calls(key: str) -> bool:
    """Say whether a key is about calls other than launches, for which HIP picks the packets."""
    return group_of(key) in ("calls", "copies", "fills", "bytes")


def is_runtimes(key: str) -> bool:
    """Say whether a key counts what the runtime makes of the program's work, and not the work."""
    group, name = split(unscoped(key))
    if group == "kernels":
        return origin_of(name) == "runtime"
    return group in ("pieces", "kinds", "fences")


def matches(pattern: str, key: str, kernels: Mapping[str, str]) -> bool:
    """Match with `*` and `?`. A kernel matches by symbol, by whole name, or by its bare name."""
    group, name = split(unscoped(key))
    names = {name}
    if group in BY_KERNEL and name in kernels:
        bare = kernels[name].removeprefix("void ")
        names |= {kernels[name], bare.partition("(")[0], _without_parameters(bare)}
    return any(fnmatchcase(f"{group}.{one}", pattern.replace("[", "[[]")) for one in names)


@lru_cache(maxsize=1024)
def _without_parameters(name: str) -> str:
    """Drop the last pair of brackets. Earlier ones can be part of the name."""
    depth = 0
    for at in reversed(range(len(name))):
        depth += {")": 1, "(": -1}.get(name[at], 0)
        if depth == 0:
            return name[:at] if name[at] == "(" else name
    return name


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the closest choice, or some of them."""
    listed = list(choices)
    if close := get_close_matches(wrong, listed, 1):
        return f'Did you mean "{close[0]}"?'
    more = ", ..." if len(listed) > _MOST_CHOICES else ""
    return f"Choose from: {', '.join(listed[:_MOST_CHOICES])}{more}."
