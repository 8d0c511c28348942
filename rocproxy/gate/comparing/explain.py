"""Turns the counts that differ into a review: the causes, where they are, and what follows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rocproxy.analysis.transfers import WITHOUT_CALLS
from rocproxy.distinct import distinct_names
from rocproxy.gate import keys
from rocproxy.gate.baseline import Section
from rocproxy.gate.baseline.model import STREAMS
from rocproxy.gate.comparing.allowances import is_of_dispatches, source_of
from rocproxy.gate.comparing.limits import IN_FIRST, Breach
from rocproxy.gate.comparing.sites import Blame
from rocproxy.gate.comparing.streams import Moved
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.gate.verdict import OVER_CEILING, Change, Place, Work
from rocproxy.text import short_kernel
from rocproxy.trace.names import demangle

GROUP_ORDER = (
    *("kernels", "copies", "fills", "pageable", "calls", "shmem"),
    *("items", "workgroups", "scratch", "unordered", "bytes", "shmem_bytes", "kinds", "fences"),
)
_OF_GRAPHS = ("calls.hipGraph", "calls.hipStreamBeginCapture", "calls.hipStreamEndCapture")
_NAME_WIDTH = 100
_MOST_PLACED = 200  # changes; more than any report shows


@dataclass(frozen=True)
class Finding:
    """A count of one rank that differs, or work that has `moved` to another stream."""

    key: str
    breach: Breach
    detail: str = ""
    is_new: bool = False
    is_gated: bool = True
    is_noise: bool = False
    """HIP can make such a difference by itself. It is shown only beside a cause."""
    moved: Moved | None = None
    rank: int | None = None

    @property
    def difference(self) -> int:
        """How many more were found than expected."""
        return self.breach.found - self.breach.expected


def explain(
    findings: Sequence[Finding], range_name: str | None, section: Section, counts: TraceCounts
) -> tuple[list[Change], list[Change], Work | None]:
    """Return the changes that fail, causes first; those that are not gated; and their direction."""
    failing = [one for one in findings if one.is_gated and not one.is_noise]
    relations = _Relations(failing, section, counts)
    causes = [one for one in failing if not relations.follows(one)]
    effects = [
        one
        for one in findings
        if one.is_gated
        and relations.follows(one)
        and keys.group_of(one.key) not in keys.SHAPES
        and not one.moved
    ]
    ungated = [one for one in findings if not one.is_gated]
    names = _Names(counts.kernels, [*causes, *effects, *ungated])
    blame = Blame(section, counts)

    def change(one: Finding, is_placed: bool = False) -> Change:
        made = _change(one, range_name, names, relations)
        if not is_placed:
            return made
        sign = 0 if one.moved else one.difference
        places = blame.places(one.key, one.rank, sign, one.breach.when == IN_FIRST, one.is_new)
        first = places[0] if places else Place()
        return replace(made, places=places, after=first.after, site=first.site)

    changes = [change(one, at < _MOST_PLACED) for at, one in enumerate(sorted(causes, key=_order))]
    changes += [replace(change(one), follows=True) for one in sorted(effects, key=_order)]
    return changes, [change(one) for one in sorted(ungated, key=_order)], _work(causes)


def _order(one: Finding) -> tuple[object, ...]:
    key = keys.unscoped(one.key)
    place = GROUP_ORDER.index(keys.group_of(key))
    return (
        key != keys.GRAPH_LAUNCHES,
        keys.is_runtimes(key),
        bool(one.moved),
        place,
        one.key,
        one.rank or 0,
    )


class _Relations:
    """Tells which of the counts that differ follow from others."""

    def __init__(self, failing: Sequence[Finding], section: Section, counts: TraceCounts) -> None:
        self._section, self._counts = section, counts
        counted = [one for one in failing if not one.moved]
        self._keys = {one.key for one in counted}
        self._groups = {(keys.scope_of(one.key), keys.group_of(one.key)) for one in counted}
        self._kernel_has_moved = any(one.moved and keys.kernel_of(one.key) for one in failing)
        uses_hip = WITHOUT_CALLS not in section.lacks and any(
            own.streams for own in counts.ranks.values()
        )
        self._explains_packets = uses_hip and not all(keys.is_runtimes(one.key) for one in failing)

    def follows(self, one: Finding) -> bool:
        """Say whether another count that differs explains this one."""
        key, scope = one.key, keys.scope_of(one.key)
        if one.detail == OVER_CEILING:
            return False
        if one.moved:
            return self._kernel_has_moved and not keys.kernel_of(key)
        if source_of(key) in self._keys or (keys.is_runtimes(key) and self._explains_packets):
            return True
        if keys.is_transfer_call(key):
            return not self._groups.isdisjoint({(scope, "copies"), (scope, "fills")})
        if keys.group_of(key) == "workgroups":
            return (
                self.workgroup_sizes(one) is None
                and f"{scope}items.{keys.kernel_of(key)}" in self._keys
            )
        if key != scope + keys.GRAPH_LAUNCHES and keys.unscoped(key).startswith(
            (*_OF_GRAPHS, keys.CAPTURED)
        ):
            return scope + keys.GRAPH_LAUNCHES in self._keys
        if is_of_dispatches(key):
            return not self._groups.isdisjoint({(scope, "kernels"), (scope, "unordered")})
        return False

    def workgroup_sizes(self, one: Finding) -> tuple[int, int] | None:
        """For a count of workgroups, return their average size before and now, if that differs."""
        items = f"{keys.scope_of(one.key)}items.{keys.kernel_of(one.key)}"
        rank = one.rank or 0
        before = self._section.by_rank.get(rank, {}).get(items) or self._section.shared.get(items)
        if before is None or one.breach.when or not all(one.breach[:2]):
            return None
        now = self._counts.ranks[rank].of(items).usual
        sizes = round(before.high / one.breach.expected), round(now / one.breach.found)
        return sizes if sizes[0] != sizes[1] else None


class _Names:
    """The whole and the short names of some kernels. No two kernels have the same."""

    def __init__(self, kernels: Mapping[str, str], findings: Iterable[Finding]) -> None:
        named = [key for one in findings for key in (one.key, one.moved and one.moved.joins) if key]
        symbols = {symbol for symbol in map(keys.kernel_of, named) if symbol}
        whole = {symbol: kernels.get(symbol) or demangle(symbol) for symbol in symbols}
        if whole:
            # A kernel that has not changed must not be taken for one that has.
            stems = set(map(short_kernel, whole.values()))
            # Where a side lacks symbols, one kernel can be here under its name and its symbol.
            changed = set(whole.values())
            whole |= {
                s: name
                for s, name in kernels.items()
                if short_kernel(name) in stems and name not in whole and s not in changed
            }
        uses = Counter(whole.values())
        self.whole = {s: f"{name} [{s}]" if uses[name] > 1 else name for s, name in whole.items()}
        short = distinct_names(self.whole.values(), _NAME_WIDTH)
        self.short = {symbol: short[name] for symbol, name in self.whole.items()}


def _change(one: Finding, range_name: str | None, names: _Names, relations: _Relations) -> Change:
    key, (expected, found, when), detail = one.key, one.breach, one.detail
    if moved := one.moved:
        company = moved.joins and keys.readable(moved.joins, names.short)
        target = f"the stream with {company}" if company else "another stream"
        detail = f"moved to {'the null stream' if moved.to_null else target}"
        key = f"{STREAMS}.{key}"
    elif keys.group_of(key) == "workgroups" and (sizes := relations.workgroup_sizes(one)):
        detail = ", ".join(filter(None, ["workgroup size {:,} -> {:,}".format(*sizes), detail]))
    if not when and not moved and range_name is not None:
        when = "between steps" if keys.scope_of(key) else "a step"
        if detail == OVER_CEILING and when == "a step":
            when = "in the fullest step"
    name, label = (keys.readable(one.key, kernels) for kernels in (names.whole, names.short))
    return Change(
        key, name, expected, found, range_name, one.rank, detail=detail, when=when, label=label
    )


def _work(causes: Sequence[Finding]) -> Work | None:
    launches = {
        one.difference > 0
        for one in causes
        if keys.group_of(one.key) == "kernels" and not one.moved
    }
    signs = set()
    for one in causes:
        is_more = one.difference > 0
        if keys.unscoped(one.key) == keys.GRAPH_LAUNCHES and is_more not in launches:
            signs.add(not is_more)  # The same kernels take more launches without a graph.
        elif not one.moved and keys.group_of(one.key) not in ("fences", "unordered"):
            signs.add(is_more)
    if len(signs) == 1:
        return "more" if signs.pop() else "less"
    return None if not causes else "mixed" if signs else "same"
