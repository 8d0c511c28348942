"""Finds the fault or hang that stopped a run, and puts it in the words of `rocproxy status`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rocproxy.analysis.status import status
from rocproxy.analysis.status.headlines import hang_headline
from rocproxy.analysis.status.model import Place, ProcessStatus, Status, is_awaited
from rocproxy.analysis.status.text import Report, StatusLine
from rocproxy.analysis.summary.killed import describe_hang
from rocproxy.distinct import distinct_names
from rocproxy.errors import TraceError
from rocproxy.text import plural, printable
from rocproxy.trace import Trace

_MOST_LINES = 2000
_NAME_WIDTH = 100
_FAULT, _DEADLOCK, _HANG, _POSSIBLE_HANG = "GPU fault", "Deadlock", "Hang", "Possible hang"
# If Ctrl-C or a time limit ended the run, work that had stood for this long suggests a hang.
_STANDSTILL_NS = 500_000_000


class Stoppage(NamedTuple):
    """What stopped a run, and the lines that `rocproxy status` prints for it."""

    title: str
    sentence: str
    lines: list[StatusLine]

    @property
    def explains_failure(self) -> bool:
        """Whether this is why the program failed. Unfinished work may be only an effect."""
        return self.title in (_FAULT, _DEADLOCK, _HANG, _POSSIBLE_HANG)


def find_stoppage(trace: Trace) -> Stoppage | None:
    """Return the fault, hang or unfinished work of a run, whichever of its ranks are loaded."""
    ending = describe_hang(trace) or ""
    if not ending and not _is_suspect(trace):
        return None
    try:
        found = status(trace.path)
    except TraceError as error:
        return Stoppage("State unknown", ending, [StatusLine(printable(str(error)), "alarm")])
    if (verdict := _verdict(found, is_hang=bool(ending))) is None:
        return None
    title, sentence = verdict
    return Stoppage(title, printable(f"{ending} {sentence}".strip()), _lines(found))


def _is_suspect(trace: Trace) -> bool:
    """Say cheaply whether the status can show trouble. It reads the end of every queue."""
    if trace.queues["error"].notna().any():
        return True
    if trace.imported:
        return False
    endings = trace.every_process(["ending", "exit_status"])
    return trace.returncode != 0 or any(
        row["ending"] != "exited" or row["exit_status"] for row in endings
    )


def _verdict(found: Status, is_hang: bool) -> tuple[str, str] | None:
    if any(map(_has_fault, found.processes)):
        return _FAULT, "This is where each queue stood, as `rocproxy status` tells it."
    stuck = [place for process in found.processes for place in _stuck(process)]
    standstill = max((ns for process in found.processes for ns in _standstills(process)), default=0)
    sentence = hang_headline(found, stuck, standstill / 1e9) if stuck and standstill else ""
    if any(process.cycles for process in found.processes):
        return _DEADLOCK, sentence
    if is_hang:
        return _HANG, sentence
    if standstill >= _STANDSTILL_NS:
        return _POSSIBLE_HANG, sentence
    if found.finished and (stuck or found.collectives):
        return "Unfinished GPU work", "The program ended before this work did."
    return None


def _has_fault(process: ProcessStatus) -> bool:
    has_failed_queue = any(queue.state == "failed" for queue in process.queues)
    return bool(process.fault) or has_failed_queue or any(one.fault for one in process.kernels)


def _stuck(process: ProcessStatus) -> Iterator[Place]:
    number = process.process
    yield from (Place(number, "queue", one.queue) for one in process.queues if one.has_work)
    yield from (Place(number, "copy", one.index) for one in process.copies if is_awaited(one))
    if process.shmem and process.shmem.has_work:
        yield Place(number, "pe")


def _standstills(process: ProcessStatus) -> Iterator[int]:
    yield from (queue.still_for or 0 for queue in process.queues if queue.has_work)
    for copy in filter(is_awaited, process.copies):
        yield copy.age if copy.still_for is None else min(copy.age, copy.still_for)


def _lines(found: Status) -> list[StatusLine]:
    """Return the status, with the processes that are in trouble first."""
    order = sorted(found.processes, key=lambda one: (not _has_fault(one), not one.has_work))
    found = replace(found, processes=order)
    kernels: dict[str, str] = {}  # A first pass learns which kernels the status names.
    Report(lambda name: kernels.setdefault(name, name)).lines(found)
    lines = Report(distinct_names(kernels, _NAME_WIDTH).__getitem__).lines(found)
    if more := len(lines[_MOST_LINES:]):
        lines[_MOST_LINES:] = [StatusLine(f"`rocproxy status` has {plural(more, 'more line')}.")]
    return lines
