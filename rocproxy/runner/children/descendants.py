"""Follows a program's descendants through /proc, to find those that use the GPU without the shim.

The shim follows every exec that goes through libc. It cannot follow a static or setuid program that
drops its variables, nor enter a container that lacks its libraries. Those show only from outside.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from rocproxy.trace.files.escapes import Kind, note_name
from rocproxy.trace.ranks import birth

# What a process has mapped once it has started the runtime, on a real and on a simulated GPU.
_GPU_MAPPINGS = (b" /dev/kfd\n", b" /memfd:rocproxy-sim ")
_SHIM_MAPPING = b"/librocproxy_shim.so"
# The driver lists its users here, even those whose mappings we may not read.
_DRIVER_USERS = Path("/sys/class/kfd/kfd/proc")
# A daemon starts these programs' containers, which are therefore no descendants of ours.
_CONTAINER_CLIENTS = ("docker", "nerdctl")
_GIVES_GPU = rb"/dev/kfd|amd\.com/gpu|AMD_VISIBLE_DEVICES|--gpus|--runtime[=\0]amd|\0/dev:/dev"


class _Process(NamedTuple):
    """What /proc/PID/stat says. It changes with each exec."""

    pid: int
    born: int
    name: str
    addresses: tuple[bytes, ...]


class Descendants:
    """The living processes of one launch, as far as they were seen."""

    def __init__(self, pids: list[int], spool: str) -> None:
        self.pids = set(pids)
        # False if the last check found a new process.
        self.is_calm = False
        self._seen: set[_Process] = set()
        self._oldest = min(int(born) for pid in (*pids, os.getpid()) if (born := birth(pid)))
        self._mark = b"ROCPROXY_SPOOL=" + os.fsencode(spool) + b"\0"
        self._searched: set[int] = set()
        self._settled: set[_Process] = set()

    def search(self) -> None:
        """Look through all processes, which also finds those whose parent has ended."""
        living = {int(name) for name in os.listdir("/proc") if name.isdecimal()}  # noqa: PTH208
        born = []
        for pid in living - self._searched:
            with suppress(OSError):
                process, parent = _read_process(pid)
                # An older one is not ours. If it is stuck in the driver, reading it would block.
                if process.born >= self._oldest:
                    born.append((process.born, pid, parent))
        for _, pid, parent in sorted(born):  # parents first
            with suppress(OSError):
                if parent in self.pids or self._mark in _read(pid, "environ"):
                    self.pids.add(pid)
        self._searched = living
        self.pids &= living

    def check(self) -> list[str]:
        """Check the known processes and their children. Return a note for each new escape."""
        notes, seen, settled = [], set(), set()
        waiting = list(self.pids)
        while waiting:
            pid = waiting.pop()
            try:
                process, _ = _read_process(pid)
                verdict = "traced" if process in self._settled else _examine(process)
            except OSError:
                self.pids.discard(pid)
                continue
            seen.add(process)
            if isinstance(verdict, Kind):
                notes.append(note_name(pid, process.born, verdict, _program_name(process)))
            if verdict is not None:
                settled.add(process)
            new = _children(pid) - self.pids
            self.pids |= new
            waiting += new
        self.is_calm = seen <= self._seen
        self._seen, self._settled = seen, settled
        return notes

    def needs_server(self) -> bool:
        """Say whether one of them is another user, or sees other folders than we do."""
        return any(map(_is_cut_off, self.pids))


def _read(pid: int, name: str) -> bytes:
    # With few system calls, since each has to win the interpreter back from the collector.
    file = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(file, 1 << 16), b""))
    finally:
        os.close(file)


def _read_process(pid: int) -> tuple[_Process, int]:
    """Return a living process and its parent."""
    name, _, rest = _read(pid, "stat").partition(b"(")[2].rpartition(b")")
    fields = rest.split()
    if not fields or fields[0] == b"Z":
        raise ProcessLookupError(pid)
    # Where its code and its stack begin.
    addresses = fields[23], fields[25]
    return _Process(pid, int(fields[19]), os.fsdecode(name), addresses), int(fields[1])


def _children(pid: int) -> set[int]:
    """Return those that its main thread started. `search` finds the others."""
    try:
        return set(map(int, _read(pid, f"task/{pid}/children").split()))
    except OSError:
        return set()


def _examine(process: _Process) -> Kind | Literal["traced"] | None:
    """Say how a process got away, or that it is traced. None means that it may yet get away."""
    if process.name in _CONTAINER_CLIENTS and re.search(_GIVES_GPU, _read(process.pid, "cmdline")):
        return Kind.CONTAINER
    try:
        mappings = _read(process.pid, "maps")
    except PermissionError:
        uses_gpu = (_DRIVER_USERS / str(process.pid)).exists() and _is_other_user(process.pid)
        return Kind.NO_SHIM if uses_gpu else None
    if _SHIM_MAPPING in mappings and not _lost_its_spool(process.pid):
        return "traced"
    # The stack comes last. Without it, the process ended while we were reading.
    uses_gpu = b"[stack]" in mappings and any(one in mappings for one in _GPU_MAPPINGS)
    return Kind.NO_SHIM if uses_gpu else None


def _lost_its_spool(pid: int) -> bool:
    """Say whether a process was started with the shim, but without the variable that it needs."""
    # Both may be gone from here only because the process has set its title.
    variables = _read(pid, "environ")
    return _SHIM_MAPPING in variables and b"ROCPROXY_SPOOL=" not in variables


def _program_name(process: _Process) -> str:
    with suppress(OSError):  # The name in `stat` is cut to 15 bytes.
        return Path(f"/proc/{process.pid}/exe").readlink().name[:48]
    return process.name


def _is_other_user(pid: int) -> bool:
    users = _read(pid, "status").partition(b"\nUid:")[2].split()
    return users[1:2] != [b"%d" % os.geteuid()]


def _is_cut_off(pid: int) -> bool:
    with suppress(OSError):
        _read_process(pid)
        return _is_other_user(pid) or not Path(f"/proc/{pid}/ns/mnt").samefile("/proc/self/ns/mnt")
    return False
