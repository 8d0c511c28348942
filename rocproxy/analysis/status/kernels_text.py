"""Puts into words why a kernel faulted, or what it waits for."""

from collections.abc import Callable, Iterator
from pathlib import PurePath

from rocproxy.analysis.status.model import Allocation, RunningKernel
from rocproxy.text import elapsed, plural
from rocproxy.trace.files.kernel_states import KernelFault, Poll, SourceLine, WorkItem

# Where flat addresses mean a work-group's LDS.
_LDS = range(1 << 48, (1 << 48) + (1 << 32))
_FAULTS = {
    "read": ("GPU page fault", "It read address {address:#x}, which is not mapped ({detail})."),
    "write": (
        "GPU page fault",
        "It wrote to address {address:#x}, which is not mapped or is read-only ({detail}).",
    ),
    "fetch": ("GPU page fault", "It jumped to address {address:#x}, where there is no code."),
    "misaligned": ("GPU fault", "Its atomic at address {address:#x} is misaligned ({detail})."),
    "scratch": (
        "Stack overflow",
        "It went past its scratch memory, to the offset {address:#x} ({detail}).",
    ),
    "instruction": ("Unknown instruction", "The simulator cannot run this: {detail}."),
    "trap": ("Trap", "An assert failed, or it called abort() or __builtin_trap()."),
    "launch": ("Failed launch", "It could not start: {detail}."),
}


def lines(kernel: RunningKernel, shorten: Callable[[str], str]) -> Iterator[str]:
    """Yield a heading, and indented details."""
    name = f"{shorten(kernel.kernel or 'a kernel')} (queue {kernel.queue}, packet {kernel.index})"
    if kernel.fault:
        title, _ = _FAULTS.get(kernel.fault.kind, ("Fault", ""))
        yield f"{title} in {name}"
        details = _fault(kernel, kernel.fault)
    else:
        yield f"{_activity(kernel)}: {name}"
        details = _polls(kernel)
    yield from (f"  {detail}" for detail in details)


def spinning(kernel: RunningKernel) -> str:
    """Return what a hang's first sentence adds about a kernel that polls."""
    polls = [poll for poll in kernel.polls if poll.address]
    return f", which polls {_address(polls[0])}" if polls and kernel.state == "waiting" else ""


def file_and_line(source: SourceLine) -> str:
    """Return a line as "app.hip:29"."""
    return PurePath(source.file).name + (f":{source.line}" if source.line else "")


def _activity(kernel: RunningKernel) -> str:
    if kernel.state == "working":
        return "Computing"
    if kernel.state == "calling_host":
        return f"Waiting for the runtime to answer a printf or malloc, for {elapsed(kernel.waited)}"
    return f"Spinning for {elapsed(kernel.waited)}"


def _fault(kernel: RunningKernel, fault: KernelFault) -> Iterator[str]:
    _, sentence = _FAULTS.get(fault.kind, ("", "{detail}"))
    yield sentence.format(address=fault.address, detail=fault.detail)
    yield from map(_allocation, kernel.allocations)
    if fault.kind != "launch":
        yield from _place(fault.place)


def _polls(kernel: RunningKernel) -> Iterator[str]:
    for poll in kernel.polls:
        if poll.address:
            verb = "polls" if poll.waves == 1 else "poll"
            value = f"{poll.value}" + (f" ({poll.value:#x})" if poll.value > 9 else "")
            yield f"{plural(poll.waves, 'wave')} {verb} {_address(poll)}, which holds {value}."
            if peer := poll.peer:
                yield f"  That is memory of pid {peer.pid}, which has it at {peer.address:#x}."
            own = (one for one in kernel.allocations if one.address == poll.address)
            yield from (f"  {_allocation(one)}" for one in own)
            yield from (f"  {line}" for line in _place(poll.place))
        else:
            yield from _place(poll.place)
    if kernel.more_polls:
        yield f"... and {plural(kernel.more_polls, 'more poll')}"


def _address(poll: Poll) -> str:
    if poll.address in _LDS:
        return f"the offset {poll.address - _LDS.start:#x} of its work-group's LDS"
    return f"address {poll.address:#x}"


def _place(place: WorkItem) -> Iterator[str]:
    who = f"Work-item {tuple(place.work_item)} of work-group {tuple(place.workgroup)}"
    if source := place.source:
        function = f" in {source.function}" if source.function else ""
        yield f"{who}, at {file_and_line(source)}{function}"
    else:
        yield f"{who}, at instruction {place.pc:#x}. Build with -g for the source line."


def _allocation(one: Allocation) -> str:
    offset = one.address - one.start
    where = f"{plural(offset, 'byte')} into"
    if offset < 0:
        where = f"{plural(-offset, 'byte')} before"
    elif offset >= one.bytes:
        where = f"{plural(offset - one.bytes, 'byte')} past the end of"
    text = f"That is {where} the {plural(one.bytes, 'byte')} from {_call(one.api, one.site)}"
    return f"{text}, freed by {_call(one.freed_by, one.freed_at)}." if one.freed_by else f"{text}."


def _call(api: str, site: str | None) -> str:
    return f"{api} at {site}" if site else api
