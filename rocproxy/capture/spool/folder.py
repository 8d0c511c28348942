"""The folder that the shim spools into, and the variables that tell it so.

This module runs before the traced program starts, so it uses the standard library only.
"""

import mmap
import os
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

from rocproxy.errors import TraceError
from rocproxy.trace.files.store import LaunchCounters
from rocproxy.trace.ranks import birth
from rocproxy.trace.variables import recorded_prefixes

DEFAULT_SPOOL_LIMIT = 1 << 40  # In effect, the room on the disk is the limit.

COUNTERS_FILE = "tally"
COUNTERS = struct.Struct("<5Q24x")
REQUESTS_OFFSET, PAUSE_COUNT_SHIFT = 40, 32  # LaunchCounters::requests
# It exists until the collector's last pass. A process that does not find it has started late.
COLLECTING_NAME = "collecting"
_PROGRAM_NAME = "program"


def make_spool_folder(parent: Path | None = None) -> Path:
    """Make a private folder for one launch, under `parent` or the temporary folder."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="rocproxy-", dir=parent)).absolute()
        try:
            with (folder / COUNTERS_FILE).open("xb") as tally:
                # Reserved now: the shim maps it, and on a full disk a hole would be a SIGBUS.
                os.posix_fallocate(tally.fileno(), 0, COUNTERS.size)
            (folder / COLLECTING_NAME).touch()
        except OSError:
            remove_spool_folder(folder)
            raise
    except OSError as error:
        raise TraceError(
            f"Cannot make a spool folder in {parent or 'the temporary folder'}: {error.strerror}. "
            "Name a writable folder on this machine's own storage with --spool."
        ) from error
    return folder


def remove_spool_folder(folder: Path) -> None:
    """Remove a spool folder, unless a spool in it still holds something to recover."""
    if folder.exists() and not any(folder.glob("*.spool")):
        for leftover in folder.glob("*"):
            if leftover.suffix != ".spool":  # A late process may have made one just now.
                leftover.unlink(missing_ok=True)
        folder.rmdir()


def shim_variables(folder: Path, limit: int = DEFAULT_SPOOL_LIMIT) -> dict[str, str]:
    """Return the variables that make the shim spool into `folder`, up to `limit` bytes each."""
    return {
        "ROCPROXY_SPOOL": str(folder),
        "ROCPROXY_SPOOL_LIMIT": str(limit),
        "ROCPROXY_KEEP_ENV": ":".join(recorded_prefixes()),
    }


def read_launch_counters(folder: Path) -> LaunchCounters:
    """Return what the processes that have no spool counted so far."""
    return LaunchCounters(*COUNTERS.unpack((folder / COUNTERS_FILE).read_bytes()))


def request_pause(folder: Path, paused: bool) -> None:
    """Pause or resume every process that spools into `folder`, now or later."""
    with (
        (folder / COUNTERS_FILE).open("r+b") as file,
        mmap.mmap(file.fileno(), COUNTERS.size) as tally,
        memoryview(tally)[REQUESTS_OFFSET:].cast("Q") as words,
    ):
        # Adding to the word with its paused bit set clears that bit, and counts the request.
        # It is one aligned store, so that the shim never reads half of it.
        words[0] = (words[0] | 1) + 1 + paused + (paused << PAUSE_COUNT_SHIFT)


def note_program(folder: Path, pid: int) -> None:
    """Record the pid of the launch's program, which may run for long before it makes a spool."""
    with suppress(OSError):  # On a full disk, its spool's lock is the only sign of life.
        (folder / _PROGRAM_NAME).write_text(f"{pid} {birth(pid)}")


def running_program(folder: Path) -> int | None:
    """Return the pid that `note_program` was given, if that very process still runs."""
    with suppress(OSError, ValueError):
        pid, born = (folder / _PROGRAM_NAME).read_text().split()
        if birth(int(pid)) == born:
            return int(pid)
    return None


def noted_program(folder: Path) -> int | None:
    """Return the pid that `note_program` was given, whether or not that process still runs."""
    with suppress(OSError, ValueError):
        return int((folder / _PROGRAM_NAME).read_text().partition(" ")[0])
    return None
