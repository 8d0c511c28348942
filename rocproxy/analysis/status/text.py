"""Puts a Status into words that claim no more than the signals show."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from rocproxy.analysis.status import (
    calls_text,
    collectives_text,
    kernels_text,
    shmem_text,
    spins_text,
)
from rocproxy.analysis.status.model import (
    LoggedFault,
    ProcessStatus,
    QueueStatus,
    Ref,
    Status,
    Work,
)
from rocproxy.text import elapsed, first_few, plural, printable

_LISTED = 10
_MOST_NAMED = 3
_OLD_SNAPSHOT = 5 * 10**9
_LONG_CALLBACK = 10**8
_ENDINGS = {"running": "running", "abrupt": "ended by a signal, _exit or exec"}
# In the order of the report: causes before their effects.
_HEADLINES = {
    "failed": "FAILED",
    "deadlocked": "DEADLOCKED",
    "busy": "has unfinished work",
    "unfilled": "waits for its producer",
    "waiting": "waits for a signal",
    "unconfirmed": "all consumed, though no signal shows that all finished",
    "unproxied": "not proxied, so its packets are unknown",
    "idle": "idle",
}
_LOGGED_HEADLINES = {
    "failed": "may have caused the fault",
    "unconfirmed": "not the queue that failed",
    "idle": "had finished its work",
}


class StatusLine(NamedTuple):
    """A line of the report, safe to print. `tone` is "", "heading" or "alarm"."""

    text: str
    tone: str = ""


@dataclass(frozen=True)
class Report:
    """Puts a status into words. `shorten` shortens kernel names; `rates` are packets per second."""

    shorten: Callable[[str], str] = str
    rates: Mapping[int, float] = field(default_factory=dict)

    def lines(self, status: Status) -> list[StatusLine]:
        """Return the whole report."""
        return [StatusLine(printable(line.text), line.tone) for line in self._status(status)]

    def _status(self, status: Status) -> Iterator[StatusLine]:
        if status.simulated:
            kernels = "are emulated" if status.computed else "compute nothing"
            yield StatusLine(f"Simulated GPU: kernels {kernels}, and their times mean nothing.")
        if not status.processes:
            yield StatusLine(
                f"No process has started the ROCm runtime{'' if status.finished else ' yet'}."
            )
        yield from _collectives(status)
        yield from _pes(status)
        for process in status.processes:
            yield StatusLine("")
            yield from _heading(process)
            causes = _fault, self._kernels, _callback, self._cycles
            for section in (*causes, self._queues, self._copies, self._host, _shmem):
                yield from section(process)

    def _kernels(self, process: ProcessStatus) -> Iterator[StatusLine]:
        for kernel in sorted(process.kernels, key=lambda one: one.fault is None):
            heading, *details = kernels_text.lines(kernel, self.shorten)
            yield StatusLine(f"  {heading}", "alarm" if kernel.fault else "heading")
            yield from (StatusLine(f"  {detail}") for detail in details)

    def _cycles(self, process: ProcessStatus) -> Iterator[StatusLine]:
        for cycle in process.cycles:
            chain = " -> ".join(map(_place, [*cycle, cycle[0]]))
            yield StatusLine(f"  Deadlock: {chain}", "alarm")
            yield StatusLine(
                "  Each needs a signal that comes only after the next. Only the host can end this."
            )

    def _queues(self, process: ProcessStatus) -> Iterator[StatusLine]:
        if not process.queues:
            what = "It reported no fault." if process.ending == "unknown" else "It has no queue."
            yield StatusLine(f"  {what}")
        for queue in sorted(process.queues, key=lambda queue: [*_HEADLINES].index(queue.state)):
            yield from self._queue(queue, process)

    def _queue(self, queue: QueueStatus, process: ProcessStatus) -> Iterator[StatusLine]:
        facts = [f"{queue.consumed:,} of {plural(queue.submitted, 'packet')} consumed"]
        is_logged = isinstance(process.fault, LoggedFault)
        if is_logged:
            facts = [f"{plural(queue.submitted, 'packet')} logged before the fault"]
        if queue.queue in self.rates:
            facts.append(f"{self.rates[queue.queue]:,.0f} packets/s")
        # The snapshot of a process without work is not renewed, so its times stand still.
        if queue.still_for and process.has_work:
            facts.append(f"no move for {elapsed(queue.still_for)}")
        name = f"Queue {queue.queue}" + ("" if queue.gpu is None else f" on GPU {queue.gpu}")
        tone = "alarm" if queue.state in ("failed", "deadlocked") else "heading"
        yield StatusLine("")
        headline = (_LOGGED_HEADLINES if is_logged else _HEADLINES)[queue.state]
        yield StatusLine(f"  {name}: {headline} ({', '.join(facts)})", tone)
        if queue.error and not is_logged:
            yield StatusLine(f"    The runtime says: {queue.error}", "alarm")
        if queue.suspects:
            yield StatusLine(
                f"    Suspects: {_last_few('packet', queue.suspects, _LISTED)}", "alarm"
            )
        if process.ending != "exited" or queue.state != "unconfirmed":
            yield from self._packets(queue, process)
        if queue.full:
            yield StatusLine(
                f"    The ring of {queue.size:,} slots is full, so its producers wait too."
            )
        if queue.unfilled is not None:
            behind = queue.reserved - queue.unfilled - 1
            yield StatusLine(
                f"    Slot {queue.unfilled} is reserved, but no packet was written to it."
                + (f" It holds up {plural(behind, 'later slot')}." if behind else "")
            )

    def _packets(self, queue: QueueStatus, process: ProcessStatus) -> Iterator[StatusLine]:
        if queue.presumed_finished and queue.oldest:
            yield StatusLine(
                f"    Probably finished, though no signal shows it: "
                f"{plural(queue.presumed_finished, 'packet')} from {queue.oldest.index} "
                f"({self.shorten(queue.oldest.ref.name)}, sent {elapsed(queue.oldest.age)} ago)"
            )
        runs = _runs(queue.unfinished)
        # If there are many, show the oldest and those around the read index.
        consumed = sum(run[0].stage != "queued" for run in runs)
        resume = 1 + max(consumed - _LISTED // 2, 0)
        for at, run in enumerate(runs[: resume + _LISTED]):
            if at == 0 or at >= resume:
                yield from self._work(run, process)
            elif at == 1:
                yield StatusLine(
                    f"    ... {plural(sum(map(len, runs[1:resume])), 'more packet')}, consumed"
                )
        if more := queue.more + sum(map(len, runs[resume + _LISTED :])):
            what = "more packet" if runs else "unrecorded packet"
            stage = "" if process.ending == "unknown" else ", not consumed"
            yield StatusLine(f"    ... {plural(more, what)}{stage}")

    def _copies(self, process: ProcessStatus) -> Iterator[StatusLine]:
        if process.copies:
            yield StatusLine("")
            yield StatusLine(f"  Copies not known to be finished: {len(process.copies)}", "heading")
        for copy in process.copies[:_LISTED]:
            yield from self._work([copy], process)

    def _host(self, process: ProcessStatus) -> Iterator[StatusLine]:
        calls = calls_text.worth_showing(process)
        if calls or process.host_waits:
            yield StatusLine("")
        for call in calls[:_LISTED]:
            yield StatusLine(f"  Host thread {call.tid}: {calls_text.describe(call)}", "heading")
            if call.range:
                yield StatusLine(f"    in range {call.range}")
            if call.site:
                yield StatusLine(f"    called at {call.site}")
            for wait in process.host_waits:
                if call.tid in wait.tids:
                    yield StatusLine(f"    waits for signal {wait.signal:#x}")
                    yield StatusLine(f"      {self._owed_by(wait.owed_by, process)}")
        if len(calls) > _LISTED:
            yield StatusLine(f"  ... and {plural(len(calls) - _LISTED, 'more thread')} in calls")
        shown = {call.tid for call in calls[:_LISTED]}
        for wait in process.host_waits:
            if tids := [tid for tid in wait.tids if tid not in shown]:
                threads = _last_few("thread", tids, _MOST_NAMED)
                yield StatusLine(
                    f"  Host {threads}: in hsa_signal_wait for {wait.signal:#x}", "heading"
                )
                yield StatusLine(f"    {self._owed_by(wait.owed_by, process)}")

    def _work(self, run: list[Work], process: ProcessStatus) -> Iterator[StatusLine]:
        work, noun = run[0], "copy" if run[0].queue is None else "packet"
        name = f"{noun} {work.index}" if len(run) == 1 else f"{noun}s {work.index}-{run[-1].index}"
        facts = [_stage(work)]
        if work.age >= 10**6:
            facts.append(f"sent {elapsed(work.age)} ago")
        yield StatusLine(f"    {name}  {self.shorten(work.ref.name)}  [{', '.join(facts)}]")
        for detail in self._details(work, process):
            yield StatusLine(f"        {detail}")

    def _details(self, work: Work, process: ProcessStatus) -> Iterator[str]:
        if work.range:
            yield f"in range {work.range}"
        if work.call_site:
            yield f"sent by {work.call_site}"
        for at, wait in enumerate(work.waits):
            verb = "waits" if at == 0 else "or" if work.kind == "barrier_or" else "and"
            value = "is destroyed, or was not read" if wait.value is None else f"is {wait.value}"
            yield f"{verb} for signal {wait.signal:#x} {wait.condition}, which {value}"
            yield f"  {self._owed_by(wait.owed_by, process)}"

    def _owed_by(self, owed_by: list[Ref], process: ProcessStatus) -> str:
        if not owed_by:
            return "no recorded packet or copy owes it: the host (or a kernel's code) must set it"
        text = f"owed by {first_few(map(self._named, owed_by), len(owed_by), _MOST_NAMED)}"
        for queue in process.queues:
            if queue.queue == owed_by[0].queue and queue.unfinished and len(owed_by) == 1:
                front = queue.unfinished[0]
                if front.index < owed_by[0].index:
                    text += f", behind packet {front.index} ({self.shorten(front.ref.name)})"
        return text

    def _named(self, ref: Ref) -> str:
        return f"{_place(ref)} ({self.shorten(ref.name)})"


def _runs(works: list[Work]) -> list[list[Work]]:
    """Group neighbours that differ only in their index."""

    def likeness(work: Work) -> object:
        return work.ref.name, _stage(work), work.range, work.call_site, work.waits

    return [list(run) for _, run in groupby(works, likeness)]


def _stage(work: Work) -> str:
    if work.stage == "logged":
        return "not known to be finished"
    if work.stage == "unsignalled":
        signal = f"its signal is still {work.completion_value}"
        return signal if work.queue is None else f"consumed, but {signal}"
    return "not consumed" if work.stage == "queued" else "consumed, not known to be finished"


def _collectives(status: Status) -> Iterator[StatusLine]:
    for problem in status.collectives[:_LISTED]:
        yield StatusLine("")
        yield StatusLine(collectives_text.headline(problem), "alarm")
        yield from (StatusLine(f"  {detail}") for detail in collectives_text.details(problem))
    if (more := len(status.collectives) - _LISTED) > 0:
        yield StatusLine(f"... and {plural(more, 'more such problem')}")


def _pes(status: Status) -> Iterator[StatusLine]:
    if headline := spins_text.headline(status.processes):
        yield StatusLine("")
        yield StatusLine(headline, "alarm")
        yield from (StatusLine(f"  {detail}") for detail in spins_text.details(status.processes))


def _heading(process: ProcessStatus) -> Iterator[StatusLine]:
    who = f"Process {process.process}" if process.rank is None else f"Rank {process.rank}"
    if process.ending == "unknown":
        pid = "" if process.pid is None else f" (pid {process.pid})"
        yield StatusLine(f"{who}{pid}: as far as its log tells", "heading")
        return
    ending = _ENDINGS.get(process.ending, f"exited with status {process.exit_status}")
    yield StatusLine(f"{who} (pid {process.pid} on {process.host}): {ending}", "heading")
    if not process.has_work and process.ending != "abrupt":
        return
    if process.ending == "running":
        if process.wall_time and (age := time.time_ns() - process.wall_time) > _OLD_SNAPSHOT:
            yield StatusLine(
                f"  This is {elapsed(age)} old: the process is stopped, or its collector is gone. "
                "If both are dead, `rocproxy recover` stores the rest."
            )
    elif any(queue.unfinished for queue in process.queues):
        failed = any(queue.state == "failed" for queue in process.queues)
        advice = (
            ""
            if failed
            else " If the runtime reported an error, the packets below are the suspects."
        )
        yield StatusLine(f"  This is how it last stood.{advice}")


def _fault(process: ProcessStatus) -> Iterator[StatusLine]:
    if isinstance(fault := process.fault, LoggedFault):
        yield StatusLine(f"  The runtime says: {fault.message}", "alarm")
        if not any(queue.suspects for queue in process.queues):
            yield StatusLine("  All packets had finished. A copy may be the cause.")
        elif not fault.kernel and sum(len(queue.suspects) for queue in process.queues) > 1:
            yield StatusLine("  To narrow the suspects down, run with AMD_SERIALIZE_KERNEL=3.")
    elif fault and not any(kernel.fault for kernel in process.kernels):
        yield StatusLine(
            f"  Memory fault on GPU {fault.gpu}, at address {fault.address:#x}.", "alarm"
        )


def _callback(process: ProcessStatus) -> Iterator[StatusLine]:
    if (callback := process.callback) and callback.age >= _LONG_CALLBACK:
        yield StatusLine(
            f"  A host callback has not returned for {elapsed(callback.age)}, on thread "
            f"{callback.tid}. Its stream and all later callbacks wait for it.",
            "alarm",
        )


def _shmem(process: ProcessStatus) -> Iterator[StatusLine]:
    if process.shmem:
        yield from map(
            StatusLine._make, shmem_text.lines(process.shmem, process.ending == "exited")
        )


def _place(ref: Ref) -> str:
    return f"copy {ref.index}" if ref.queue is None else f"queue {ref.queue} packet {ref.index}"


def _last_few(noun: str, numbers: list[int], most: int) -> str:
    listed = ", ".join(map(str, numbers[-most:]))
    others = f" and {len(numbers) - most:,} before them" if len(numbers) > most else ""
    return f"{noun}{'s' if len(numbers) > 1 else ''} {listed}{others}"
