"""Turns the counts that differ into a review: the causes, where they are, and what follows."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rocproxy.distinct import distinct_names
from rocproxy.gate import keys
from rocproxy.gate.baseline import Section
from rocproxy.gate.baseline.model import STREAMS
from rocproxy.gate.comparing.differences import Difference, Relations
from rocproxy.gate.comparing.limits import IN_FIRST
from rocproxy.gate.comparing.sites import Blame
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.gate.verdict import OVER_CEILING, Change, Place, Work
from rocproxy.text import short_kernel
from rocproxy.trace.names import demangle

GROUP_ORDER = (
    *("kernels", "copies", "fills", "pageable", "rccl", "calls", "shmem"),
    *("items", "workgroups", "scratch", "unordered", *keys.WORK, "bytes", "shmem_bytes"),
    *("rccl_bytes", "pieces", "kinds", "fences"),
)
_NAME_WIDTH = 100
_MOST_PLACED = 200  # changes; more than any report shows


def explain(
    differences: Sequence[Difference], range_name: str | None, section: Section, counts: TraceCounts
) -> tuple[list[Change], list[Change], Work | None]:
    """Return the changes that fail, causes first; those that are not gated; and their direction."""
    differences = sorted(differences, key=_order)
    gated = [one for one in differences if one.is_gated]
    ungated = [one for one in differences if not one.is_gated]
    failing = [one for one in gated if not one.is_noise]
    relations = Relations(failing, section, counts)
    causes = [one for one in failing if not relations.follows(one)]
    effects = [one for one in gated if relations.follows(one) and not _is_implied(one)]
    names = _Names(counts.kernels, [*causes, *effects, *ungated])

    def change(one: Difference) -> Change:
        return _change(one, range_name, names, relations)

    blame = Blame(section, counts)
    changes = [_placed(change(one), one, blame, names) for one in causes[:_MOST_PLACED]]
    changes += map(change, causes[_MOST_PLACED:])
    changes += [replace(change(one), follows=True) for one in effects]
    return changes, [*map(change, ungated)], _work(causes)


def _is_implied(effect: Difference) -> bool:
    """Say whether an effect would only repeat its cause, as one more launch has more work-items."""
    return effect.moved is not None or keys.group_of(effect.key) in keys.SHAPES


def _order(one: Difference) -> tuple[object, ...]:
    """Graph launches lead, and HIP's own packets come last."""
    key = keys.unscoped(one.key)
    tier = key != keys.GRAPH_LAUNCHES, keys.is_runtimes(key), bool(one.moved)
    return tier, GROUP_ORDER.index(keys.group_of(key)), one.key, one.rank or 0


def _placed(change: Change, one: Difference, blame: Blame, names: "_Names") -> Change:
    sign = 0 if one.moved else one.excess
    places = blame.places(one.key, one.rank, sign, one.breach.when == IN_FIRST, one.is_new)
    places = tuple(replace(place, label=names.among_alike(place.after)) for place in places)
    first = places[0] if places else Place()
    return replace(change, places=places, after=first.after, site=first.site)


class _Names:
    """The whole and the short names of some kernels. No two kernels have the same."""

    def __init__(self, kernels: Mapping[str, str], differences: Sequence[Difference]) -> None:
        named = [one.key for one in differences]
        named += [one.moved.joins for one in differences if one.moved and one.moved.joins]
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
        self._alike: defaultdict[str, set[str]] = defaultdict(set)
        for name in kernels.values():
            self._alike[short_kernel(name)].add(name)
        self._labels: dict[str, str] = {}

    def among_alike(self, name: str | None) -> str:
        """Return the short name of any kernel, or "" if no other could be taken for it."""
        if name is None or len(alike := self._alike[short_kernel(name)] | {name}) == 1:
            return ""
        if name not in self._labels:
            self._labels |= distinct_names(sorted(alike), _NAME_WIDTH)
        return self._labels[name]


def _change(one: Difference, range_name: str | None, names: _Names, relations: Relations) -> Change:
    return Change(
        key=f"{STREAMS}.{one.key}" if one.moved else one.key,
        name=keys.readable(one.key, names.whole),
        expected=one.breach.expected,
        found=one.breach.found,
        range=range_name,
        rank=one.rank,
        detail=_detail(one, names, relations),
        when=one.breach.when or ("" if range_name is None else _usual_steps(one)),
        label=keys.readable(one.key, names.short),
    )


def _detail(one: Difference, names: _Names, relations: Relations) -> str:
    if one.moved and one.moved.to_null:
        return "moved to the null stream"
    if one.moved and one.moved.joins:
        return f"moved to the stream with {keys.readable(one.moved.joins, names.short)}"
    if one.moved:
        return "moved to another stream"
    if keys.group_of(one.key) == "workgroups" and (sizes := relations.workgroup_sizes(one)):
        return ", ".join(filter(None, ["workgroup size {:,} -> {:,}".format(*sizes), one.detail]))
    return one.detail


def _usual_steps(one: Difference) -> str:
    """Say when a difference occurs, if its breach names no steps."""
    if one.moved:
        return ""
    if keys.scope_of(one.key):
        return "between steps"
    return "in the fullest step" if one.detail == OVER_CEILING else "a step"


def _work(causes: Sequence[Difference]) -> Work | None:
    if not causes:
        return None
    counted = [one for one in causes if not one.moved]
    launches = {one.excess > 0 for one in counted if keys.group_of(one.key) == "kernels"}
    are_more = set()
    for one in counted:
        is_more = one.excess > 0
        if keys.unscoped(one.key) == keys.GRAPH_LAUNCHES and is_more not in launches:
            are_more.add(not is_more)  # The same kernels take more launches without a graph.
        elif keys.group_of(one.key) not in ("fences", "unordered"):
            are_more.add(is_more)
    if len(are_more) != 1:
        return "mixed" if are_more else "same"
    return "more" if are_more.pop() else "less"
