"""Ends a program together with all that it started.

The program shares our process group, so signalling the group would end rocproxy too.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from rocproxy.runner.program import Process
from rocproxy.trace.ranks import process_status

_GRACE_SECONDS = 2.0
_PAUSE_SECONDS = 0.05

Member = tuple[int, int]  # a pid, and the start time that tells it from a later process


def end_family(program: Process, spool: str) -> None:
    """Send SIGTERM, so that mpirun can take remote ranks down, and two seconds later SIGKILL."""
    mark = b"ROCPROXY_SPOOL=" + os.fsencode(spool)
    root = program.pid if program.returncode is None else None
    members = _family(set(), mark, root)
    _send(members, signal.SIGTERM)
    started = time.monotonic()
    # A process that is stuck in the driver outlives even SIGKILL, so this too has an end.
    while members and (waited := time.monotonic() - started) < 2 * _GRACE_SECONDS:
        if waited >= _GRACE_SECONDS:
            _send(members, signal.SIGKILL)
        time.sleep(_PAUSE_SECONDS)
        members = _family(members, mark)


def _send(members: set[Member], number: int) -> None:
    for pid, _ in members:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _family(known: set[Member], mark: bytes, root: int | None = None) -> set[Member]:
    """Return the living among `root`, `known` and those with our variable, and their descendants.

    The variable finds orphans, and the parents find those that cleared their environment.
    """
    children: dict[int, list[Member]] = {}
    waiting = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent, *rest = process_status(int(folder.name))
            if state == b"Z":
                continue
            member = int(folder.name), int(rest[17])
            children.setdefault(int(parent), []).append(member)
            if member in known or member[0] == root or mark in _variables(folder):
                waiting.append(member)
    family = set()
    while waiting:
        family.add(member := waiting.pop())
        waiting += children.pop(member[0], [])
    return family


def _variables(folder: Path) -> list[bytes]:
    return (folder / "environ").read_bytes().split(b"\0")
