"""Notes of processes that used the GPU, and that a trace lacks.

A note is an empty file beside its launch's, so that a process can leave one after recording has
ended, and on a full disk. The shim's children/spool_folder.cpp writes them too.

    launches/LAUNCH.PID-TIME.KIND.PROGRAM.note

This module runs before the traced program starts, so it uses the standard library only.
"""

import re
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from rocproxy.text import printable
from rocproxy.trace.files.store import Launch


class Kind(StrEnum):
    """Why a process was not recorded."""

    LATE = "late"  # It started the runtime after recording had ended, and has a spool.
    NESTED = "nested"  # Another rocproxy, inside the program, recorded it.
    NO_SPOOL = "no_spool"  # It could not make one.
    SKIPPED = "skipped"  # It told the runtime not to load tools.
    NO_SHIM = "no_shim"  # The shim was not preloaded into it.
    CONTAINER = "container"  # It had a daemon start a container with a GPU.


# What follows the launch's id and a dot.
NOTE = rf"((\d{{1,10}})-\d+)\.({'|'.join(Kind)})\.([^/\0]*)\.note"


class Escape(NamedTuple):
    """One note."""

    file: Path
    process: str  # its spool's name, without the suffix
    pid: int
    kind: Kind
    program: str

    def __str__(self) -> str:
        return f"pid {self.pid} ({printable(self.program)})"


def record_of(trace: Path, launch: Launch) -> Path:
    """Return the path of a launch's file without its suffix. Its notes' paths start with that."""
    return trace / "launches" / launch.id


def note_name(pid: int, born: int, kind: Kind, program: str) -> str:
    """Return the name of a note, as `leave_note` takes it."""
    return f"{pid}-{born}.{kind}.{program.replace('/', '_')}.note"


def leave_note(record: Path, name: str) -> None:
    """Add a note to the launch that `record_of` gave `record` for."""
    record.with_name(f"{record.name}.{name}").touch()


def read_escapes(trace: Path, launches: list[Launch]) -> list[Escape]:
    """Return the notes of these launches, by pid."""
    ids = {launch.id for launch in launches}
    escapes = []
    for file in trace.glob("launches/*.note"):
        launch_id, _, name = file.name.partition(".")
        if launch_id in ids and (found := re.fullmatch(NOTE, name)):
            escapes.append(Escape(file, found[1], int(found[2]), Kind(found[3]), found[4]))
    return sorted(escapes, key=lambda escape: escape.pid)
