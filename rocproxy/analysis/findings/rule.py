"""What a rule is, and whether a trace has what the rule needs."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import Finding
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.trace import Trace
from rocproxy.trace.imported import in_words

_DEPEND_ON_GPU_SPEED = frozenset({"gpu_times", "depth"})


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A pattern that costs time: how to count it, and how to judge the counts."""

    name: str
    judge: Callable[[Evidence], Iterable[Finding]]
    count_block: Callable[[Block, PatternTally], None] | None = None
    """Counts the pattern in a block of packets. A rule about another table has none."""
    needs: Collection[str] = ()
    """What a trace must have for the rule to be judged, by the names of `unusable_in`."""
    needs_one_of: Collection[str] = ()
    """Like `needs`, but any one of these is enough."""

    def why_not_judged(self, trace: Trace) -> str | None:
        """Return why `trace` cannot answer this rule, or None if it can."""
        unusable = unusable_in(trace)
        missing = unusable.intersection(self.needs)
        if unusable.issuperset(self.needs_one_of):
            missing = missing.union(self.needs_one_of)
        if not missing:
            return None
        if trace.simulated and missing & _DEPEND_ON_GPU_SPEED:
            return "judging needs the speed of a real GPU"
        if "calls" in missing:
            return "the trace has no HIP calls"
        if "loads" in missing:
            return "the source does not say when code was loaded"
        if missing & trace.lacks:
            return f"the source lacks {in_words(missing)}"
        return "judging needs --timing"


def unusable_in(trace: Trace) -> frozenset[str]:
    """Return what the trace lacks, or has only in simulated form.

    The names are those of `Trace.lacks`, and "calls" and "loads".
    """
    unusable = set(trace.lacks)
    if trace.simulated:
        unusable |= _DEPEND_ON_GPU_SPEED
    if not trace.timed:
        unusable.add("gpu_times")
    if not trace.has_calls:
        unusable.add("calls")
    if trace.imported:
        unusable.add("loads")
    return frozenset(unusable)


def judge(rules: Iterable[Rule], evidence: Evidence) -> list[Finding]:
    """Return the findings of those `rules` that the trace can answer, one for each cause."""
    answerable = [rule for rule in rules if not rule.why_not_judged(evidence.trace)]
    found = [finding for rule in answerable for finding in rule.judge(evidence)]
    return [finding for finding in found if not _is_explained(finding, found)]


def _is_explained(finding: Finding, found: list[Finding]) -> bool:
    causes = [one for one in found if one.name in finding.explained_by]
    return bool(causes) and finding.processes <= {p for one in causes for p in one.processes}
