"""Pauses and resumes a trace from outside its program.

The ranks of a job share nothing but the trace's folder, so the request is a file there. Each
launcher looks for it, passes it on to its processes, and answers with a file of its own.

    TRACE/launches/request        the newest request
    TRACE/launches/LAUNCH.heard   the request that a launcher has last passed on

This module runs before the traced program starts, so it uses the standard library only.
"""

import os
import shlex
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rocproxy.capture.spool import folder
from rocproxy.errors import TraceError
from rocproxy.text import first_few
from rocproxy.trace.files import store
from rocproxy.trace.files.escapes import record_of

_LOOK_SECONDS = 0.1
_MOST_LOOKS_A_SECOND = 500  # by all ranks together, to spare a shared file system


def pause_trace(path: str | os.PathLike[str], *, timeout: float = 30) -> None:
    """Stop recording in every process and rank of a running trace, and in those that start later.

    The program runs on. Nothing that it sends after this call has returned is recorded, unless it
    resumes recording itself.

    Raises:
        TraceError: The trace is finished, or a launcher has not answered in `timeout` seconds.
    """
    _request(Path(path), True, timeout)


def resume_trace(path: str | os.PathLike[str], *, timeout: float = 30) -> None:
    """Record a running trace again, whoever paused it. It raises as `pause_trace` does."""
    _request(Path(path), False, timeout)


def _request(trace: Path, paused: bool, timeout: float) -> None:
    request = {"run": store.read_manifest(trace).run, "id": os.urandom(6).hex(), "paused": paused}
    launches = _running(trace)
    if not launches:
        raise TraceError(f"{trace} is finished. Name a trace that is still being recorded.")
    file = _request_file(trace, launches[0])
    store.write_json(file, request, writer=str(request["id"]))
    deadline = time.monotonic() + timeout
    while silent := [one for one in _running(trace) if _read(_answer_file(trace, one)) != request]:
        if _read(file) not in (request, None):
            raise TraceError(f"A later request to pause or resume {trace} has replaced this one.")
        if time.monotonic() > deadline:
            hosts = dict.fromkeys(launch.host for launch in silent)
            raise TraceError(
                f"rocproxy on {first_few(hosts, len(hosts))} has not answered in {timeout:g} s. "
                "The request stands, in case it is only stopped or busy. If it was killed, run "
                f"`rocproxy recover {shlex.quote(str(trace))}` on that host."
            )
        time.sleep(max(_LOOK_SECONDS / 4, len(launches) / _MOST_LOOKS_A_SECOND))


class PauseSwitch:
    """A launcher's side. Make it before the program starts, so that no packet gets ahead of it."""

    def __init__(self, trace: Path, run: str, launch: store.Launch, paused: bool) -> None:
        self._run, self._spool = run, Path(launch.spool)
        self._request, self._answer = _request_file(trace, launch), _answer_file(trace, launch)
        self._interval = max(_LOOK_SECONDS, (launch.world_size or 1) / _MOST_LOOKS_A_SECOND)
        self._lock = threading.Lock()
        self._due = 0.0
        self._obeyed: dict[str, Any] | None = None
        self._answered: dict[str, Any] | None = None
        self._obey(paused)

    def set(self, paused: bool) -> None:
        """Pause or resume this launch's processes, at once. Any thread may call this."""
        with self._lock:
            folder.request_pause(self._spool, paused)

    def poll(self) -> None:
        """Pass a new request on, and answer it. Call it often."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._interval
        with suppress(OSError, TraceError):  # Whoever asked is told that no answer came.
            self._obey(False)
            if self._obeyed and self._obeyed != self._answered:
                store.write_json(self._answer, self._obeyed)
                self._answered = self._obeyed

    def _obey(self, pause_otherwise: bool) -> None:
        request = _read(self._request)
        if request and request.get("run") == self._run and request != self._obeyed:
            self.set(bool(request.get("paused")))
            self._obeyed = request
        elif pause_otherwise:
            self.set(True)


def _running(trace: Path) -> list[store.Launch]:
    return [launch for launch in store.read_launches(trace) if not launch.finished]


def _request_file(trace: Path, launch: store.Launch) -> Path:
    return record_of(trace, launch).with_name("request")


def _answer_file(trace: Path, launch: store.Launch) -> Path:
    return record_of(trace, launch).with_suffix(".heard")


def _read(file: Path) -> dict[str, Any] | None:
    # Opening the folder makes NFS forget that the file was missing a moment ago.
    with suppress(OSError, TraceError), os.scandir(file.parent):
        return store.read_json(file)
    return None
