"""Compares counts with a section, using the file's tolerances and ceilings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from rocproxy.analysis.transfers import WITHOUT_CALLS
from rocproxy.analysis.work import DOUBT_OF_A_WAIT, WAIT_GROUPS
from rocproxy.gate import keys
from rocproxy.gate.baseline import FORMAT_VERSION, Baseline, Expected, Section
from rocproxy.gate.baseline.model import IGNORED_CALLS, LATER, OCCURRENCES, STREAMS
from rocproxy.gate.comparing import streams
from rocproxy.gate.comparing.allowances import Allowances, Move, move_of, source_of, stage_of
from rocproxy.gate.comparing.differences import Difference
from rocproxy.gate.comparing.explain import explain
from rocproxy.gate.comparing.limits import Breach, Leeway, Rules
from rocproxy.gate.counting.counts import RankCounts, TraceCounts
from rocproxy.gate.counting.observed import Observed
from rocproxy.gate.verdict import OVER_CEILING, Change, Work

# HIP sends a barrier of its own after so many packets, at the most.
_PACKETS_FOR_A_BARRIER = 100
_STEPS_FOR_A_QUARTILE = 4


@dataclass
class Comparison:
    """The changes that fail a check, those only reported, and how many counts are gated."""

    changes: list[Change] = field(default_factory=list)
    ungated: list[Change] = field(default_factory=list)
    gated: int = 0
    work: Work | None = None


def why_barriers_vary(baseline: Baseline, section: Section, counts: TraceCounts) -> str | None:
    """Return why barriers are not gated, or None if they are."""
    if baseline.barriers != "auto":
        return 'the file has barriers = "report"' if baseline.barriers == "report" else None
    if section.platform.simulator != "eager":
        return "their number depends on timing here"
    return "their number depends on the timing of threads" if counts.has_threads else None


def compare(baseline: Baseline, section: Section, counts: TraceCounts) -> Comparison:
    """Compare every count that either side has. A count that one side does not list is 0 there."""
    gated: set[str] = set()
    ranks_of: defaultdict[Difference, list[int]] = defaultdict(list)
    for rank, found in counts.ranks.items():
        comparer = _RankComparer(baseline, section, counts, section.of_rank(rank), found)
        for one in comparer.differences():
            ranks_of[one].append(rank)
        gated |= comparer.gated
    differences = [
        replace(one, rank=rank)
        for one, ranks in ranks_of.items()
        for rank in ([None] if len(ranks) == len(counts.ranks) else ranks)
    ]
    changes, ungated, work = explain(differences, baseline.range, section, counts)
    if len(counts.ranks) != section.ranks:
        changes.insert(0, Change("ranks", "ranks", section.ranks, len(counts.ranks)))
    return Comparison(changes, ungated, len(gated), work)


class _RankComparer:
    def __init__(
        self,
        baseline: Baseline,
        section: Section,
        counts: TraceCounts,
        expected: Mapping[str, Expected],
        found: RankCounts,
    ) -> None:
        self._baseline, self._counts, self._found = baseline, counts, found
        self._streams = {key: one for key, one in expected.items() if keys.group_of(key) == STREAMS}
        self._expected = {
            key: one
            for key, one in expected.items()
            if keys.group_of(key) not in (STREAMS, OCCURRENCES)
        }
        recorded = {scope: expected.get(key, Expected()).high for scope, key in LATER.items()}
        self._rules = Rules(
            recorded if section.format == FORMAT_VERSION else None,
            are_same_steps=not baseline.has_other_steps and counts.has_all_steps,
            set_up=counts.set_up,
        )
        self._gates_barriers = why_barriers_vary(baseline, section, counts) is None
        self._is_eager = section.platform.simulator == "eager"
        self._allowances = Allowances(has_calls=WITHOUT_CALLS not in section.lacks)
        ignored_calls = expected.get(IGNORED_CALLS, Expected()).high + found.ignored_calls
        for scope in LATER:
            self._allowances.note_calls(scope, ignored_calls)
        self._steady: set[str] = set()  # the keys that hold, and may not move
        self.gated: set[str] = set()

    def differences(self) -> Iterator[Difference]:
        """Yield each count that differs."""
        for key in sorted({*self._expected, *self._found.observed}, key=stage_of):
            expected, found = self._expected.get(key, Expected()), self._found.of(key)
            if keys.group_of(key) in WAIT_GROUPS:
                continue
            if self._is_ignored(key):
                # The totals of the baseline still have it.
                rows = self._expected.get(source_of(key) or key, Expected()).greatest
                self._allowances.note(key, Move(expected.greatest, 0), rows)
            elif difference := self._judge(key, expected, found):
                yield difference
        if self._streams and self._rules.recorded is not None:
            steps = self._rules.recorded[""]
            for moved in streams.moves(self._streams, steps, self._found, self._steady):
                yield Difference(moved.key, Breach(moved.before, moved.now), moved=moved)

    def _judge(self, key: str, expected: Expected, found: Observed) -> Difference | None:
        baseline = self._baseline
        ceilings = [baseline.ceiling[one] for one in self._matching(baseline.ceiling, key)]
        tolerances = [baseline.tolerance[one] for one in self._matching(baseline.tolerance, key)]
        is_gated = self._is_gated(key, expected)
        if is_gated:
            self.gated.add(key)
        if ceilings and found.most > min(ceilings):
            return Difference(key, Breach(min(ceilings), found.most), OVER_CEILING)
        doubt = self._doubt(key)
        leeway = Leeway(tolerances[-1] if tolerances else 0, doubt, doubt)
        is_free = bool(ceilings) and not tolerances
        breach = None if is_free else self._rules.breach(key, expected, found, leeway)
        if breach is None:
            if ceilings or tolerances or expected.low != expected.high:
                self._note_allowed(key, move_of(expected, found, None if is_free else leeway))
            else:
                self._steady.add(keys.unscoped(key))
            return None
        accounted = self._allowances.accounted(key, expected, found)
        if any(accounted):
            leeway = Leeway(leeway.tolerance, *accounted.plus(Move(doubt, doubt)))
            if (breach := self._rules.breach(key, expected, found, leeway)) is None:
                return None
        detail = f"beyond the tolerance of {leeway.tolerance}" if leeway.of(breach.expected) else ""
        difference = Difference(
            key, breach, detail, is_new=key not in self._expected, is_gated=is_gated
        )
        if noise := self._noise(key):
            wider = Leeway(leeway.tolerance, leeway.down + noise, leeway.up + noise)
            if self._rules.breach(key, expected, found, wider) is None:
                return replace(difference, is_noise=True)
        return difference

    def _is_ignored(self, key: str) -> bool:
        names = [key, f"kernels.{keys.kernel_of(key)}"] if keys.is_work(key) else [key]
        return any(self._matching(self._baseline.ignore, name) for name in names)

    def _doubt(self, key: str) -> int:
        """Return by how much a kernel's work can differ in one step, because its waves waited."""
        if not keys.is_work(key):
            return 0
        group, doubt = DOUBT_OF_A_WAIT[keys.group_of(key)]
        waits = f"{keys.scope_of(key)}{group}.{keys.kernel_of(key)}"
        both = self._expected.get(waits, Expected()).greatest + self._found.of(waits).most
        return both * doubt

    def _note_allowed(self, key: str, move: Move) -> None:
        source = source_of(key) if keys.is_size(key) else None
        self._allowances.note(key, move, self._found.of(source).most if source else sum(move))

    def _is_gated(self, key: str, expected: Expected) -> bool:
        if keys.is_barrier(key):
            return self._gates_barriers
        # A loop that polls is a synchronisation, but how often it runs depends on timing.
        return self._is_eager or not keys.is_poll(key) or not expected.most

    def _noise(self, key: str) -> int:
        """Return by how much HIP itself can move a count of its packets, in one step."""
        if self._rules.recorded is None or not keys.is_runtimes(key):
            return 0
        if not keys.is_barrier(key):
            # A fence follows from the call before it on the stream, whichever thread made that.
            return self._calls if self._counts.shares_a_stream else 0
        if self._baseline.range is None:
            return 0
        steps = min(self._rules.recorded[keys.scope_of(key)], self._found.later[keys.scope_of(key)])
        is_short = self._calls > 0 and steps < _STEPS_FOR_A_QUARTILE
        packets = self._found.of(f"{keys.scope_of(key)}kinds.dispatch").usual + self._calls
        return packets // _PACKETS_FOR_A_BARRIER + is_short

    @cached_property
    def _calls(self) -> int:
        """The most calls that a step can have, besides launches."""
        observed = self._found.observed
        return sum(
            one.extremes[1] for key, one in observed.items() if keys.group_of(key) == "calls"
        )

    def _matching(self, patterns: Iterable[str], key: str) -> list[str]:
        return [pattern for pattern in patterns if keys.matches(pattern, key, self._counts.kernels)]
