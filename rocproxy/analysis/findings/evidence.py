"""Everything that has been counted in a trace, for the rules to judge."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.findings.call_survey import CallSurvey, ProcessCalls
from rocproxy.analysis.findings.finding import Advice
from rocproxy.analysis.findings.kernel_survey import KernelSurvey, LoadedKernels
from rocproxy.analysis.findings.loops import Loop, loop_of
from rocproxy.analysis.findings.senders import SenderCounts
from rocproxy.trace import Trace
from rocproxy.trace.records import Row

Counts = TypeVar("Counts")

_PYTHON = re.compile(r"('[^']*/|\S*/)?(python|pypy)[\d.]*t?'?( |$)")


@dataclass(frozen=True)
class Evidence:
    """The counts of a trace. Tables other than `packets` and `copies` are read when asked for."""

    trace: Trace
    senders: Sequence[SenderCounts] = ()
    """The counts of `packets` and `copies`."""
    other_counts: dict[Callable[[Trace], Any], Any] = field(default_factory=dict)
    """The counts of other tables, by the function that made them."""
    surveyed_calls: dict[int | None, ProcessCalls] | None = None
    """The state of `call_survey`, if the caller has read `calls` anyway."""

    def counted(self, count: Callable[[Trace], Counts]) -> Counts:
        """Return `count(trace)`. It is called once, however many rules ask for it."""
        if count not in self.other_counts:
            self.other_counts[count] = count(self.trace)
        counts: Counts = self.other_counts[count]
        return counts

    def grouped(self, *keys: str) -> Iterable[list[SenderCounts]]:
        """Return the senders, in groups that have equal values of the attributes `keys`."""
        groups: defaultdict[Any, list[SenderCounts]] = defaultdict(list)
        for sender in self.senders:
            groups[tuple(getattr(sender, key) for key in keys)].append(sender)
        return groups.values()

    @cached_property
    def loops(self) -> dict[int | None, Loop]:
        """The loop of each process that has one."""
        found = {ours[0].process: loop_of(ours) for ours in self.grouped("process")}
        return {process: loop for process, loop in found.items() if loop}

    def call_survey(self) -> CallSurvey:
        """Return the Aggregate that counts `calls` for the rules."""
        texts = {"range": "ranges", "site": "stacks"}
        present = [column for column, table in texts.items() if self.trace.count(table)]
        return CallSurvey(self.loops, present)

    @cached_property
    def calls(self) -> dict[int | None, ProcessCalls]:
        """The totals of each process whose HIP calls were recorded."""
        calls = self.surveyed_calls
        if calls is None:
            [calls] = aggregate(self.trace, "calls", [self.call_survey()])
        return calls

    @cached_property
    def kernels(self) -> defaultdict[int | None, LoadedKernels]:
        """What each process loaded."""
        survey = KernelSurvey({process: loop.warm for process, loop in self.loops.items()})
        return defaultdict(LoadedKernels, aggregate(self.trace, "kernels", [survey])[0])

    def rank(self, process: int | None) -> int | None:
        """Return a process's rank."""
        return self._processes.get(process, {}).get("rank")

    def switch(self, process: int | None, name: str) -> str | None:
        """Return the value of one of ROCm's variables in a process, or None if it is not set."""
        variables = self._processes.get(process, {}).get("variables") or ()
        return dict(one.partition("=")[::2] for one in variables).get(name)

    def advise(self, advice: Advice, process: int | None) -> str:
        """Return advice in the terms of what a process is written in."""
        if advice.opencl and self.kernels[process].is_opencl:
            return advice.opencl
        if advice.python and _PYTHON.match(self._processes.get(process, {}).get("command") or ""):
            return advice.python
        return advice.hip

    @cached_property
    def _processes(self) -> dict[int | None, Row]:
        rows = self.trace.rows("processes", ["process", "rank", "command", "variables"])
        return {row["process"]: row for row in rows}
