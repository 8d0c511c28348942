"""The folder that a run's trace goes to, which the ranks of a job share."""

import os
import re
import time
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from rocproxy.errors import TraceError
from rocproxy.runner.rank_claims import OccupiedError, RankClaim, claim_rank
from rocproxy.trace.files import pending, store
from rocproxy.trace.ranks import Job

DEFAULT_FOLDER = Path("traces")

_JOIN_SECONDS = 30  # A rank that has not joined by then is taken to be untraced.
_REPLACE_SECONDS = 300


class Closing(NamedTuple):
    """What is left for a launcher to tell the user. Most ranks of a job have nothing to say."""

    summary: bool = False
    joined: frozenset[int] = frozenset()  # The ranks so far, if the others may yet start.


class OutputFolder:
    """A trace folder that is reserved before the program starts, and given up if it cannot."""

    def __init__(
        self, requested: Path | None, command: list[str], force: bool, job: Job | None
    ) -> None:
        job = job and job.running(command)
        self._job, self._start = job, time.monotonic()
        path = (requested or DEFAULT_FOLDER / _default_name(command[0], job)).absolute()
        # The folders that `abandon` removes again, from the innermost.
        self._made = list(takewhile(lambda folder: not os.path.lexists(folder), path.parents))
        is_new = requested is None or not os.path.lexists(path)
        with store.creating(path):
            if requested is None:
                self.path, self.claim = _take_numbered(path, job)
            else:
                store.refuse_other_content(path)
                self.path, self.claim = path, claim_rank(path, job, force)
        if is_new:
            self._made.insert(0, self.path)
        self._manifest = store.Manifest(command, run=self.claim.run)
        self._is_early = False
        self._pending: Path | None = None

    def announce(self, launch: store.Launch) -> None:
        """Leave word of `launch` before its program starts, in a way that `abandon` can undo.

        Then `recover` finds the spool however soon we are killed. An old trace stays until the
        program has started, so that a typing error loses nothing, and a job's trace is shared.
        In those two cases the launch is only pending.
        """
        if self._job is None and not store.has_manifest(self.path):
            self._is_early = True
            self.commit(launch)
        else:
            with store.creating(self.path):
                self._pending = pending.add(self.path, self._manifest, launch)

    def commit(self, launch: store.Launch) -> None:
        """Make the folder this run's trace, with a record of `launch`."""
        manifest = self._manifest
        with store.creating(self.path):
            found = store.run_of(self.path)
            if found is None:
                pending.forget_other_runs(self.path, manifest.run)
                store.write_manifest(self.path, manifest)
            elif found != manifest.run and self.claim.is_first_to("replace"):
                pending.replace_trace(self.path, manifest)
                self.claim.forget_earlier_runs()
            else:
                self._await_replacement()
        store.write_launch(self.path, launch)
        self._end_pending()

    def _end_pending(self) -> None:
        if self._pending:
            pending.remove(self._pending)

    def _await_replacement(self) -> None:
        """Wait until another rank has deleted the old trace. The program runs meanwhile."""
        deadline = time.monotonic() + _REPLACE_SECONDS
        while store.run_of(self.path) != self.claim.run:
            if time.monotonic() > deadline:
                raise TraceError(
                    f"The rank that began to replace {self.path} never finished. Run the job again."
                )
            self.claim.beat()
            time.sleep(0.02)

    def abandon(self) -> None:
        """Undo the reservation. What other ranks of the job use stays."""
        if self._is_early:
            store.remove_manifest(self.path)
        self._end_pending()
        self.claim.give_up()
        with suppress(OSError):  # Another run has put its trace there meanwhile.
            for folder in self._made:
                folder.rmdir()

    def close(self) -> Closing:
        """Leave the run. The last rank to do so prints the summary for the whole job."""
        try:
            joined = self.claim.end()
            if self._job is None:
                return Closing(summary=True)
            if joined is None:
                return Closing()
            is_late = time.monotonic() - self._start > _JOIN_SECONDS
            if is_late or len(joined) >= (self._job.size or 0):
                return Closing(summary=self.claim.is_first_to(f"summarize-{len(joined)}"))
            return Closing(joined=frozenset(joined if self.claim.is_first_to("remark") else ()))
        except OSError:
            return Closing(summary=True)  # On a full disk, every rank prints one.


def _default_name(program: str, job: Job | None) -> str:
    if job:
        return job.name  # Without the program, which may differ from rank to rank.
    # Only what can be pasted into a shell unquoted, and neither hides nor looks like an option.
    name = re.sub(r"[^A-Za-z0-9_.+-]+", "_", Path(program).name).lstrip(".-")[:64]
    return f"{name or 'program'}-{time.strftime('%Y%m%d-%H%M%S')}"


def _take_numbered(path: Path, job: Job | None) -> tuple[Path, RankClaim]:
    """Take a claim in `path`, or in `path-2`, `path-3`, ... if other runs got there first."""
    # From the highest, because an earlier run of the job may have left this rank's claim free.
    suffixes = (one.name.rpartition("-")[2] for one in path.parent.glob(f"{path.name}-*"))
    numbers = count(max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=1))
    while True:
        number = next(numbers)
        candidate = path.with_name(f"{path.name}-{number}") if number > 1 else path
        with suppress(OccupiedError):
            if not store.has_other_content(candidate):
                return candidate, claim_rank(candidate, job, force=False)
