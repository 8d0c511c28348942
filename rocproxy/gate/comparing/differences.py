"""The counts that differ from a baseline, and which of them follow from others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rocproxy.analysis.transfers import WITHOUT_CALLS
from rocproxy.gate import keys
from rocproxy.gate.baseline import Section
from rocproxy.gate.comparing.allowances import is_of_dispatches, source_of
from rocproxy.gate.comparing.limits import Breach
from rocproxy.gate.comparing.streams import StreamChange
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.gate.verdict import OVER_CEILING

_OF_GRAPHS = (
    "calls.hipGraph",
    "calls.hipStreamBeginCapture",
    "calls.hipStreamEndCapture",
    keys.CAPTURED,
)


@dataclass(frozen=True)
class Difference:
    """A count that differs, or work that has `moved` to another stream."""

    key: str
    breach: Breach
    detail: str = ""
    is_new: bool = False
    is_gated: bool = True
    is_noise: bool = False
    """HIP can make such a difference by itself. It is shown only beside a cause."""
    moved: StreamChange | None = None
    rank: int | None = None
    """None if it is the same on every rank."""

    @property
    def excess(self) -> int:
        """How many more were found than expected."""
        return self.breach.found - self.breach.expected


class Relations:
    """Tells which differences follow from those that fail."""

    def __init__(
        self, failing: Sequence[Difference], section: Section, counts: TraceCounts
    ) -> None:
        self._section, self._counts = section, counts
        # The ranks on which each key fails, and each group, named with its scope.
        self._ranks: defaultdict[str, set[int | None]] = defaultdict(set)
        for one in failing:
            if not one.moved:
                self._ranks[one.key].add(one.rank)
                self._ranks[keys.scope_of(one.key) + keys.group_of(one.key)].add(one.rank)
        self._kernel_has_moved = any(one.moved and keys.kernel_of(one.key) for one in failing)
        has_streams = any(own.streams for own in counts.ranks.values())
        uses_hip = has_streams and WITHOUT_CALLS not in section.lacks
        self._explains_packets = uses_hip and not all(keys.is_runtimes(one.key) for one in failing)

    def follows(self, one: Difference) -> bool:
        """Say whether another difference explains this one."""
        if one.detail == OVER_CEILING:
            return False
        if one.moved:
            return self._kernel_has_moved and not keys.kernel_of(one.key)
        if self._is_new_trait(one):
            return False
        if keys.is_runtimes(one.key) and self._explains_packets:
            return True
        return any(self._fails(cause, one.rank) for cause in self._possible_causes(one))

    def _is_new_trait(self, one: Difference) -> bool:
        """Say whether a known kernel has begun to use scratch, or to lack the barrier bit."""
        is_trait = keys.group_of(one.key) in ("scratch", "unordered")
        return is_trait and one.is_new and source_of(one.key) in self._section.shared

    def _fails(self, key_or_group: str, rank: int | None) -> bool:
        ranks = self._ranks.get(key_or_group, set())
        if rank is None and len(ranks) == len(self._counts.ranks):
            return True
        return None in ranks or rank in ranks

    def _possible_causes(self, one: Difference) -> list[str]:
        """Return the keys and groups whose change would explain a difference."""
        scope, key = keys.scope_of(one.key), keys.unscoped(one.key)
        causes = [*filter(None, [source_of(key)])]
        if keys.is_transfer_call(key):
            causes += ["copies", "fills"]
        elif keys.group_of(key) == "workgroups" and self.workgroup_sizes(one) is None:
            causes.append(f"items.{keys.kernel_of(key)}")
        elif keys.is_work(key):
            causes += [f"{group}.{keys.kernel_of(key)}" for group in ("items", "workgroups")]
        elif key.startswith(_OF_GRAPHS) and key != keys.GRAPH_LAUNCHES:
            causes.append(keys.GRAPH_LAUNCHES)
        elif is_of_dispatches(key):
            causes += ["kernels", "unordered"]
        return [scope + cause for cause in causes]

    def workgroup_sizes(self, one: Difference) -> tuple[int, int] | None:
        """For a count of workgroups, return their average size before and now, if that differs."""
        items = f"{keys.scope_of(one.key)}items.{keys.kernel_of(one.key)}"
        rank, (expected, found, when) = one.rank or 0, one.breach
        before = self._section.by_rank.get(rank, {}).get(items) or self._section.shared.get(items)
        if before is None or when or not expected or not found:
            return None
        now = self._counts.ranks[rank].of(items).usual
        sizes = round(before.high / expected), round(now / found)
        return sizes if sizes[0] != sizes[1] else None
