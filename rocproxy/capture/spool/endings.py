"""Reads how processes ended, by the contract in hooks/shim/children/endings.h."""

import re
from pathlib import Path

from rocproxy.capture.spool.folder import noted_program
from rocproxy.capture.spool.layout import Ending

_ABRUPT_CAUSES: dict[int, str] = {
    Ending.UNKNOWN: "signal",
    Ending.LEFT: "_exit",
    Ending.EXECED: "exec",
}


def abrupt_cause(ending: int, running: bool) -> str | None:
    """Return what ended a process that did not call exit, given the mark in its spool."""
    return None if running else _ABRUPT_CAUSES.get(ending)


def read_kills(folder: Path, returncode: int | None) -> dict[int, int]:
    """Return the signals that killed a launch's program and its descendants, by pid."""
    names = (re.fullmatch(r"([0-9]+)-([0-9]+)", path.stem) for path in folder.glob("*.killed"))
    kills = {int(name[1]): int(name[2]) for name in names if name}
    if returncode is not None and returncode < 0 and (pid := noted_program(folder)):
        kills[pid] = -returncode
    return kills
