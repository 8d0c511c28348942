"""Runs the child process, and turns every way in which it can end into data."""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocproxy import trace
from rocproxy.runner.program import Process, start
from rocproxy.runner.recording import Recording, Settings

_WAITS_PER_TIMEOUT = 6  # so that one wait in every scene can time out within the timeout
_KILL_SECONDS = 5
_OUTPUT_LINES = 6
_OUTPUT_BYTES = 1500


@dataclass(frozen=True)
class Trial:
    """What one child did."""

    journal: list[dict[str, Any]]
    failure: str | None
    """How it hung, crashed or gave up, if it did."""
    output: tuple[str, ...]
    trace: "trace.Trace | None"

    def entries(self, key: str) -> list[dict[str, Any]]:
        """Return the journal's entries that have `key`."""
        return [entry for entry in self.journal if key in entry]

    def last(self, key: str) -> Any:
        """Return the last value that the child noted for `key`, or None."""
        return _last(self.journal, key)


def run_trial(env: Mapping[str, str], parent: Path, timeout: float, gpu: int | None) -> Trial:
    """Play the scenes on `gpu`, traced; or with None, survey the GPUs without the shim.

    The trial's files, its trace among them, stay under `parent`.
    """
    folder = Path(tempfile.mkdtemp(dir=parent))
    journal, output = folder / "journal", folder / "output"
    journal.touch()
    command = [sys.executable, "-P", "-m", "rocproxy.doctor.child", str(journal)]
    command.append(str(timeout / _WAITS_PER_TIMEOUT))

    def launch(variables: Mapping[str, str]) -> Process:
        with output.open("wb") as file:
            return start(command, variables, stdin=subprocess.DEVNULL, stdout=file, stderr=file)

    recording = None
    if gpu is not None:
        command.append(str(gpu))
        settings = Settings(output=folder / "trace", spool=folder)
        recording = Recording(command, env, settings, launch)
    child = recording.program if recording else launch(env)
    try:
        ending = _wait(child, timeout)
    finally:
        # A process that is stuck in the driver outlives SIGKILL, and must not hold us up.
        child.kill()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_KILL_SECONDS)
        path = recording.finish() if recording and child.returncode is not None else None
    entries = [json.loads(line) for line in journal.read_text().split("\n")[:-1]]
    tail = output.read_bytes()[-_OUTPUT_BYTES:].decode(errors="replace").splitlines()
    lines = tuple(filter(str.strip, tail))[-_OUTPUT_LINES:]
    return Trial(entries, _failure(entries, ending), lines, trace.load(path) if path else None)


def _wait(child: Process, timeout: float) -> str | None:
    try:
        status = child.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"hung, and was ended after {timeout:g} s,"
    if status < 0:
        return f"died of signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else None


def _failure(journal: list[dict[str, Any]], ending: str | None) -> str | None:
    if error := _last(journal, "error"):
        return str(error)
    if not ending and _last(journal, "finished"):
        return None
    step = _last(journal, "step") or "starting Python"
    return f"The process {ending or 'exited early'} while {step}."


def _last(journal: list[dict[str, Any]], key: str) -> Any:
    return next((entry[key] for entry in reversed(journal) if key in entry), None)
