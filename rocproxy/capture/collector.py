"""Drains the spools of one launch into a trace."""

import fcntl
import os
import resource
import shutil
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from rocproxy.capture.checkpoint import count_processes
from rocproxy.capture.recorder import BATCH_BYTES, OnStored, Recorder
from rocproxy.capture.spool import folder
from rocproxy.capture.spool.endings import read_kills
from rocproxy.capture.spool.reader import DamagedSpoolError
from rocproxy.errors import TraceError
from rocproxy.trace.files import parts, store

# A poll visits only this many new or quiet spools, so that thousands do not delay the busy ones.
_ADOPTED_AT_ONCE = 32
_QUIET_AT_ONCE = 256
# An open spool costs up to eight descriptors. A few stay open, within a quarter of `ulimit -n`,
# and the others are opened for each visit.
_MOST_KEPT_OPEN, _DESCRIPTORS_FOR_EACH = 32, 4 * 8
# A signal to the whole group ends the program's children a moment after the program.
_GRACE_SECONDS = 0.25
# Waking up costs CPU time. The long pause is still so short that HIP at full rate does not fill
# the shim's mapped chunks.
_SHORT_PAUSE_SECONDS, _LONG_PAUSE_SECONDS = 0.02, 0.2
_CALM_AFTER_SECONDS = 2.0


class Collector:
    """Records a launch. If an earlier collector of it was killed, this one carries on from there.

    After a TraceError the spools are intact, and only a new Collector can go on.
    """

    def __init__(
        self,
        trace_path: Path,
        launch: store.Launch,
        on_progress: Callable[[], None] = lambda: None,
        on_stored: OnStored | None = None,
        spool_limit: int = folder.DEFAULT_SPOOL_LIMIT,
    ) -> None:
        self._spool_limit = spool_limit
        self._on_progress, self._on_stored = on_progress, on_stored
        self._trace, self._launch = trace_path, launch
        self._folder = Path(launch.spool)
        self._checkpoints = store.checkpoint_folder(trace_path, launch)
        self._recorders: dict[Path, Recorder] = {}
        self._damaged: dict[Path, str] = {}
        self._kept_open: set[Path] = set()
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most_kept_open = min(_MOST_KEPT_OPEN, descriptors // _DESCRIPTORS_FOR_EACH)
        self._lock_folder()
        with self._explaining_errors():
            self._checkpoints.mkdir(parents=True, exist_ok=True)
            parts.write_empty_tables(trace_path, launch.id)
            store.write_launch(trace_path, replace(launch, finished=False))

    def _lock_folder(self) -> None:
        try:
            self._lock = (self._folder / folder.COUNTERS_FILE).open("r+b")
        except OSError as error:
            raise TraceError(
                f"Cannot open the spool folder {self._folder}, which was made on "
                f"{self._launch.host}: {error.strerror}. The trace keeps what it has."
            ) from error
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise TraceError(
                f"Another rocproxy is still recording {self._trace}. Let it finish."
            ) from None

    def poll(self) -> bool:
        """Do a bounded amount of work, and say whether more is waiting."""
        with self._explaining_errors():
            new = self._new_spools()
            for path in new[:_ADOPTED_AT_ONCE]:
                self._adopt(path)
            taken, more = 0, len(new) > _ADOPTED_AT_ONCE
            quiet = 0
            for path, recorder in list(self._recorders.items()):
                if taken >= BATCH_BYTES:
                    return True
                if recorder.is_quiet:
                    quiet += 1
                    if quiet > _QUIET_AT_ONCE:
                        continue
                # To the back of the line, so that a busy process cannot starve the others.
                self._recorders[path] = self._recorders.pop(path)
                with self._working_on(path):
                    size, waiting = recorder.step()
                    taken, more = taken + size, more or waiting
            return more

    def pause(self) -> float:
        """Return the seconds to wait after a `poll` that left nothing waiting."""
        lately = time.monotonic() - _CALM_AFTER_SECONDS
        is_busy = any(recorder.last_busy > lately for recorder in self._recorders.values())
        return _SHORT_PAUSE_SECONDS if is_busy or self._on_stored else _LONG_PAUSE_SECONDS

    def drain(self) -> None:
        """Store all that the spools hold now."""
        with self._explaining_errors():
            # Twice, for a process that starts while the others are being drained.
            for _ in range(2):
                for path in [*self._recorders, *self._new_spools()]:
                    if path not in self._recorders:
                        self._adopt(path)
                    if path in self._recorders:
                        with self._working_on(path):
                            self._recorders[path].drain(self._on_progress)

    def finish(self, returncode: int | None, killed_on_hang_ns: int | None = None) -> None:
        """Drain every spool and mark the launch as finished.

        The spool folder is removed, unless a process lives on: a later Collector can add the rest.
        """
        self.drain()
        if self._recorders:
            self._await_writers()
            self.drain()
        with self._explaining_errors():
            launch = replace(
                self._launch,
                finished=True,
                returncode=returncode,
                kills=self._launch.kills | read_kills(self._folder, returncode),
                killed_on_hang_ns=killed_on_hang_ns,
                tally=self._read_launch_counters(),
                processes=count_processes(self._checkpoints),
                damaged_spools=list(self._damaged.values()),
            )
            store.write_launch(self._trace, launch)
        # A spool that stays needs its checkpoint, or a recovery would store its rows again.
        if not self._recorders and not self._damaged:
            # The trace is whole by now, whatever becomes of these.
            shutil.rmtree(self._checkpoints, ignore_errors=True)
            with suppress(OSError):
                folder.remove_spool_folder(self._folder)
        self.close()

    def close(self) -> None:
        """Let go of all files without finishing, as a kill would."""
        while self._recorders:
            self._recorders.popitem()[1].close()
        self._lock.close()

    def _await_writers(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        with self._explaining_errors():
            for path, recorder in list(self._recorders.items()):
                with self._working_on(path):
                    while recorder.is_running() and time.monotonic() < deadline:
                        time.sleep(_GRACE_SECONDS / 50)

    def _read_launch_counters(self) -> store.LaunchCounters:
        try:
            return folder.read_launch_counters(self._folder)
        except struct.error:
            path = self._folder / folder.COUNTERS_FILE
            self._damaged[path] = f"{path} is damaged, so processes without a spool are uncounted."
            return store.LaunchCounters()

    def _new_spools(self) -> list[Path]:
        # By name, since making a Path for each of thousands would be most of an idle poll's work.
        known = {path.name for path in (*self._recorders, *self._damaged)}
        try:
            names = set(os.listdir(self._folder)) - known  # noqa: PTH208
        except FileNotFoundError:
            return []
        new = [self._folder / name for name in names if name.endswith(".spool")]
        # By pid, so that process numbers tend to follow the order of starting.
        return sorted(new, key=lambda path: (len(path.name), path.name))

    def _adopt(self, path: Path) -> None:
        with self._working_on(path):
            self._recorders[path] = Recorder(
                self._trace, self._launch, path, self._on_stored, self._spool_limit
            )

    @contextmanager
    def _working_on(self, path: Path) -> Iterator[None]:
        """Wrap work on one spool: set it aside if it is damaged, and delete it once drained."""
        try:
            yield
        except (DamagedSpoolError, OverflowError) as error:
            # No value that the shim writes is too large for its column.
            cause = "a number is out of range" if isinstance(error, OverflowError) else error
            self._damaged[path] = f"The spool {path} could not be read to its end: {cause}."
            if path in self._recorders:
                self._forget(path)
            return
        if self._recorders[path].done:
            self._forget(path)
            path.unlink(missing_ok=True)
        elif len(self._kept_open) < self._most_kept_open:
            self._kept_open.add(path)
        elif path not in self._kept_open:
            self._recorders[path].close()

    def _forget(self, path: Path) -> None:
        self._kept_open.discard(path)
        self._recorders.pop(path).close()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, TraceError) as error:
            self.close()
            raise TraceError(
                f"Recording into {self._trace} stopped: {str(error).removesuffix('.')}. The rest "
                f"stays in {self._folder}; mend the cause, then run `rocproxy recover`."
            ) from error
