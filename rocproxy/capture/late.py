"""Processes that start the runtime after recording has ended.

Such a process makes the spool folder again if need be, spools there, and leaves a note in the
trace. The note makes the trace incomplete until a collector has stored that spool.

This module runs before the traced program starts, so it uses the standard library only.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from pathlib import Path

from rocproxy.capture.spool import folder
from rocproxy.errors import TraceError
from rocproxy.trace.files import store
from rocproxy.trace.files.escapes import Escape, Kind, read_escapes, record_of


def late_processes(trace: Path, launch: store.Launch) -> list[Escape]:
    """Return the notes of a launch's late processes."""
    return [escape for escape in read_escapes(trace, [launch]) if escape.kind == Kind.LATE]


@contextmanager
def last_collection(trace: Path, launch: store.Launch) -> Iterator[None]:
    """Wrap a collector's `finish`. From here on, a process that makes a spool is late."""
    spools = Path(launch.spool)

    def without_spool() -> set[Escape]:
        late = late_processes(trace, launch)
        return {escape for escape in late if not (spools / f"{escape.process}.spool").exists()}

    # These spools are gone or in a private folder of the process, so their notes must stay.
    out_of_reach = without_spool()
    with suppress(OSError):
        (spools / folder.COLLECTING_NAME).unlink()
    yield
    for stored in without_spool() - out_of_reach:
        stored.file.unlink(missing_ok=True)


def reopen(trace: Path, launch: store.Launch) -> None:
    """Put back the files that a collector needs, and that the last one removed as it finished."""
    spools, checkpoints = Path(launch.spool), store.checkpoint_folder(trace, launch)
    try:
        if not (spools / folder.COUNTERS_FILE).exists():
            # The trace's file system may show our files under another user's id.
            owners = os.geteuid(), record_of(trace, launch).parent.stat().st_uid
            if spools.lstat().st_uid not in owners:
                raise TraceError(
                    f"The spool folder {spools} was made by another user after recording had "
                    "ended, so it is not read. The trace keeps what it has."
                )
            with store.replacing(spools / folder.COUNTERS_FILE) as tally:
                tally.write_bytes(folder.COUNTERS.pack(*astuple(launch.tally)))
        # A collector counts the launch's processes by their checkpoints.
        if not checkpoints.exists():
            with store.replacing(checkpoints) as draft:
                draft.mkdir(parents=True, exist_ok=True)
                for number in range(launch.processes):
                    (draft / f"stored-{number}.json").touch()
    except OSError as error:
        raise TraceError(f"Cannot open the spool folder {spools}: {error.strerror}.") from error
