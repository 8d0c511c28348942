"""Waits for a recorded program on behalf of Python code, which wants errors as exceptions."""

import shlex
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rocproxy.errors import ProgramHangError, ProgramTimeoutError
from rocproxy.runner.program import Process
from rocproxy.runner.recording import Recording

_GRACE_SECONDS = 2.0

Finish = Callable[[Recording], Path]
"""`Recording.finish`, or a function that calls it and shows the wait."""


def wait_for_trace(
    recording: Recording, timeout: float | None, finish: Finish = Recording.finish
) -> Path:
    """Wait for the program, ending it if need be, and return the folder of its finished trace."""
    try:
        recording.program.wait(timeout)
    except subprocess.TimeoutExpired:
        end(recording.program)
        path = finish(recording)
        error = ProgramTimeoutError(
            f"The program was ended after {timeout:g} seconds. What it had sent is in {path}."
        )
        error.trace_path = path
        raise error from None
    except BaseException as interruption:  # Ctrl-C, or a notebook's stop button
        end(recording.program)
        interruption.add_note(f"What the program had sent is in {finish(recording)}.")
        raise
    path = finish(recording)
    if hang := recording.fatal_hang:
        error = ProgramHangError(
            f"The program was ended, because GPU work had not moved for {hang.seconds:.1f} "
            f"seconds. See `rocproxy status {shlex.quote(str(path))}`."
        )
        error.trace_path = path
        raise error
    return path


def end(program: Process) -> None:
    """End a program, if it still runs."""
    # Politely at first, so that a launcher such as mpirun can take its ranks down.
    program.terminate()
    try:
        with suppress(subprocess.TimeoutExpired):
            program.wait(_GRACE_SECONDS)
    finally:
        program.kill()
