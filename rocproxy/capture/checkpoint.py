"""What a collector must remember about a spool, so that another can take over after a kill.

It lives in the trace rather than beside the spool: a full spool disk must not stop the draining.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rocproxy.capture.retention import Dropped
from rocproxy.errors import TraceError
from rocproxy.trace.files import store
from rocproxy.trace.files.parts import Position
from rocproxy.trace.records import from_json


@dataclass
class SpoolProgress:
    """How far a spool is in the trace."""

    process: int
    decoders: dict[str, Any]  # what each needs in order to resume, by table
    journal_bytes: int = 0
    taken: dict[int, int] = field(default_factory=dict)  # bytes, by chunk sequence
    tables: dict[str, Position] = field(default_factory=dict)
    unrecorded: dict[str, int] = field(default_factory=dict)  # rows left out on request, by table
    dropped: Dropped = field(default_factory=Dropped)


class Checkpoint:
    """A small file that is replaced atomically, and a journal of events whose length it holds."""

    def __init__(self, folder: Path, spool: Path) -> None:
        # The shim never repeats a name within a launch, even after exec.
        self._file = folder / f"{spool.stem}.json"
        self._journal = folder / f"{spool.stem}.journal"

    def load(self) -> tuple[SpoolProgress, bytes] | None:
        """Return the last progress that was saved and the journal up to it, if there is any."""
        if not self._file.exists():
            return None
        try:
            progress = from_json(SpoolProgress, json.loads(self._file.read_bytes()))
            journal = self._journal.read_bytes()[: progress.journal_bytes]
            if len(journal) < progress.journal_bytes:
                raise ValueError("its journal is cut short")
        except (OSError, ValueError, TypeError) as error:
            raise TraceError(f"Cannot resume from {self._file}: {error}.") from error
        return progress, journal

    def save(self, progress: SpoolProgress, events: bytes) -> None:
        """Add `events` to the journal, and commit them together with `progress`."""
        with self._journal.open("ab") as journal:
            # Only if a killed collector wrote more: ext4 flushes a file that was cut to nothing.
            if journal.tell() != progress.journal_bytes:
                journal.truncate(progress.journal_bytes)
            progress.journal_bytes += journal.write(events)
        # Not `asdict` or an indent, which would add 5% to the time of a flush.
        with store.replacing(self._file) as hidden:
            hidden.write_text(json.dumps(progress, default=vars))


def count_processes(folder: Path) -> int:
    """Return how many processes the collectors of a launch have taken on."""
    return sum(1 for _ in folder.glob("*.json"))
