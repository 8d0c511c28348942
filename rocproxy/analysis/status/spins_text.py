"""Puts into words what the PEs of a rocSHMEM job wait for, side by side."""

from collections.abc import Iterator, Sequence

from rocproxy.analysis.status import kernels_text, shmem_text
from rocproxy.analysis.status.model import ProcessStatus
from rocproxy.analysis.status.shmem_model import PeStatus, Spin
from rocproxy.text import numbered, plural, shorten_kernel

_LISTED = 8
_NAME_WIDTH = 60


def headline(processes: Sequence[ProcessStatus]) -> str | None:
    """Return one sentence on why the PEs wait, if they do."""
    pes = [process.shmem for process in processes if process.shmem]
    absent, collective = _absent(pes)
    if absent:
        verb = "have" if len(absent) > 1 else "has"
        return f"rocSHMEM {numbered('PE', absent)} {verb} not reached {collective}."
    if spinning := sorted(pe.pe for pe in pes if pe.spins):
        verb = "spin" if len(spinning) > 1 else "spins"
        return f"rocSHMEM {numbered('PE', spinning)} {verb} on memory."
    return None


def details(processes: Sequence[ProcessStatus]) -> Iterator[str]:
    """Yield what each PE does. The likely causes come first."""
    pes = [(process.shmem, process) for process in processes if process.shmem]
    absent = set(_absent([pe for pe, _ in pes])[0])
    pes.sort(key=lambda one: (one[0].pe not in absent, not one[0].spins, one[0].pe))
    for pe, process in pes[:_LISTED]:
        for spin in pe.spins[:_LISTED]:
            yield from _spin(pe, spin)
        if not pe.spins:
            yield f"PE {pe.pe} {_activity(pe, process)}."
    if len(pes) > _LISTED:
        yield f"... and {plural(len(pes) - _LISTED, 'more PE')}"
    if any(not spin.poll.place.source for pe, _ in pes for spin in pe.spins):
        yield "Build with -g to see which of rocSHMEM's functions a kernel is in."


def _absent(pes: Sequence[PeStatus]) -> tuple[list[int], str]:
    """Return the PEs that others wait for in a collective, and the words for it."""
    for pe in pes:
        for one in pe.collectives if pe.has_work else []:
            if one.series != "team" and one.entered >= one.number:
                return one.absent, shmem_text.collective_name(one)
    absent = sorted((pe.pe, pe.missed) for pe in pes if pe.missed)
    return [pe for pe, _ in absent], f"{absent[0][1]}, where others wait" if absent else ""


def _spin(pe: PeStatus, spin: Spin) -> Iterator[str]:
    place = spin.poll.place
    inside = f", in {place.api}" if place.api else ""
    at = f" at {kernels_text.file_and_line(place.source)}" if place.source else ""
    yield f"PE {pe.pe} spins in {_name(spin.kernel)}{at}{inside}."
    yield f"  It polls {spin.poll.address:#x}, {_where(pe, spin)}, which holds {spin.poll.value}."
    if write := spin.last_write:
        what = f"PE {write.pe}'s {write.command} of {plural(write.bytes, 'byte')}"
        yield f"  The last recorded write there is {what}."
        if write.lacks_quiet:
            yield "  No quiet follows that put, so its source may have been reused too early."
    elif spin.is_unwritten:
        yield "  No PE has sent a put or an atomic there through its rings."
    elif spin.heap_offset is None and pe.last and pe.last[-1].source == "device":
        yield f"  {_last_command(pe)}."


def _where(pe: PeStatus, spin: Spin) -> str:
    whose = "its own" if spin.owner == pe.pe else f"PE {spin.owner}'s"
    if spin.heap_offset is not None:
        return f"{plural(spin.heap_offset, 'byte')} into {whose} heap"
    return "in another process's memory" if spin.owner is None else f"in {whose} memory"


def _activity(pe: PeStatus, process: ProcessStatus) -> str:
    if process.ending == "exited":
        return f"has exited with status {process.exit_status}"
    for kernel in process.kernels:
        return f"{'has faulted in' if kernel.fault else 'runs'} {_name(kernel.kernel)}"
    for call in pe.unfinished:
        if call.source == "host":
            return f"is in the host call {shmem_text.described(call)}"
    has_work = any(queue.has_work for queue in process.queues)
    text = "has unfinished GPU work" if has_work else "has no GPU work waiting"
    return f"{text}. {_last_command(pe)}" if pe.last else text


def _last_command(pe: PeStatus) -> str:
    noun = "command" if pe.last[-1].source == "device" else "host call"
    return f"Its last {noun} was {shmem_text.described(pe.last[-1])}"


def _name(kernel: str | None) -> str:
    return shorten_kernel(kernel or "a kernel", _NAME_WIDTH)
