"""The sentences that open the report of a hang, or of an idle program."""

from collections.abc import Sequence

from rocproxy.analysis.status import calls_text, collectives_text, kernels_text, spins_text
from rocproxy.analysis.status.model import Place, ProcessStatus, QueueStatus, Status, Work
from rocproxy.distinct import distinct_names
from rocproxy.text import elapsed, first_few, shorten_kernel

_NAMED = 3
_NAME_WIDTH = 80
_LONG_CALLBACK = 10**9


def hang_headline(status: Status, stuck: Sequence[Place], seconds: float) -> str:
    """Name the stuck work."""
    processes = {process.process: process for process in status.processes}
    names = (_name(place, processes[place.process], len(processes) > 1) for place in stuck)
    text = f"GPU work is waiting, and has made no progress for {seconds:.1f} s"
    return f"{text}: {first_few(names, len(stuck), _NAMED)}.{_causes(status)}"


def idle_headline(status: Status, seconds: float) -> str:
    """Say that nothing happens, and how sure it is that the GPU has nothing to do."""
    running = [process for process in status.processes if process.ending == "running"]
    silence = f"the host has made no move for {seconds:.1f} s"
    if not running:
        return f"The GPU is idle, and {silence}. No process is using the ROCm runtime."
    queues = [queue for process in running for queue in process.queues]
    if any(queue.state != "idle" for queue in queues) or any(one.copies for one in running):
        return (
            f"The GPU is idle as far as can be told, and {silence}. No signal shows that the last "
            f"work has finished.{_causes(status)}{_longest_call(running)}"
        )
    return f"The GPU is idle, and {silence}.{_causes(status)}{_longest_call(running)}"


def _longest_call(processes: Sequence[ProcessStatus]) -> str:
    calls = [call for one in processes for call in calls_text.worth_showing(one)]
    if not calls:
        return ""
    call = max(calls, key=lambda call: call.age)
    return f" Thread {call.tid} is {calls_text.describe(call)}."


def _name(place: Place, process: ProcessStatus, among_several: bool) -> str:
    if place.kind == "pe" and process.shmem:
        return f"PE {process.shmem.pe}"
    text = f"{place.kind} {place.number}"
    if among_several:
        text += f" of pid {process.pid}" if process.rank is None else f" of rank {process.rank}"
    for kernel in process.kernels:
        if (place.kind, place.number) == ("queue", kernel.queue):
            name = shorten_kernel(kernel.kernel or "a kernel", _NAME_WIDTH)
            return f"{text} at packet {kernel.index} ({name}){kernels_text.spinning(kernel)}"
    for queue in process.queues:
        if (place.kind, place.number) == ("queue", queue.queue) and queue.unfinished:
            text += " at " + _one_of(_suspects(queue))
    return text


def _suspects(queue: QueueStatus) -> list[Work]:
    """Return what holds the queue up. The read index may or may not have passed it."""
    near = [work for work in queue.unfinished if work.index <= queue.consumed]
    known = [work for work in near if work.stage == "unsignalled" or work.waits]
    kernels = [work for work in near if work.kind == "dispatch"]
    if known and not any(work.index < known[0].index for work in kernels):
        return known[:1]
    return kernels[-2:] or queue.unfinished[:1]


def _one_of(suspects: Sequence[Work]) -> str:
    names = distinct_names((work.ref.name for work in suspects), _NAME_WIDTH)
    return " or ".join(f"packet {work.index} ({names[work.ref.name]})" for work in suspects)


def _causes(status: Status) -> str:
    first = "".join(f" {collectives_text.headline(one)}" for one in status.collectives[:1])
    if pes := spins_text.headline(status.processes):
        first += f" {pes}"
    return first + _callback(status)


def _callback(status: Status) -> str:
    times = [
        one.callback.age for one in status.processes if one.callback and one.ending == "running"
    ]
    if max(times, default=0) < _LONG_CALLBACK:
        return ""
    return f" A host callback has not returned for {elapsed(max(times))}."
