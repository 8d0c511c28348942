"""`rocproxy.run`: trace a program from Python."""

import os
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

from rocproxy import trace
from rocproxy.capture.features import Features
from rocproxy.capture.folder import DEFAULT_SPOOL_LIMIT
from rocproxy.capture.plugins import checked
from rocproxy.errors import ProgramHangError, ProgramTimeoutError, RocproxyError
from rocproxy.runner.hangs import Hang, HangPolicy, log_hang
from rocproxy.runner.program import Process, Stream, start
from rocproxy.runner.recording import Recording, Settings
from rocproxy.runner.simulator import Simulator

PathLike: TypeAlias = str | os.PathLike[str]

_GRACE_SECONDS = 2.0


def run(
    command: Sequence[PathLike],
    *,
    output: PathLike | None = None,
    sim: bool | Simulator = False,
    force: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: PathLike | None = None,
    stdin: Stream = None,
    stdout: Stream = None,
    stderr: Stream = None,
    timeout: float | None = None,
    hang_after: float | None = None,
    kill_on_hang: bool = False,
    on_hang: Callable[[Hang], None] = log_hang,
    spool: PathLike | None = None,
    spool_limit: int | None = None,
    timing: bool = False,
    stacks: bool = False,
    plugins: Sequence[PathLike] = (),
    delay: float | None = None,
    duration: float | None = None,
    keep_last: int | None = None,
) -> "trace.Trace":
    """Run a program to its end, and return the trace of what it sent to the GPU.

    A program that fails is no error: see the trace's `returncode`. Any thread may call this.
    The ranks of a job share one trace, which is complete only once the last of them has ended.

    Args:
        command: The program and its arguments.
        output: The trace's folder; by default `traces/<program>-<date>-<time>`. Like `spool`, it
            is relative to the caller's working folder, not to `cwd`.
        sim: True or a `Simulator`, to run on a simulated GPU whose kernels compute nothing.
        force: Replace a trace that is already in `output`, unless it is still being recorded.
        env, cwd, stdin, stdout, stderr: As for `subprocess.run`, except that PIPE is refused.
        timeout: Seconds after which the program gets SIGTERM, and two seconds later SIGKILL.
        hang_after: Seconds for which queues with work may stand still before `on_hang` is called.
        kill_on_hang: Then end the program and all that it started.
        on_hang: Called on another thread. By default it logs the report as a warning.
        spool: Where packets wait to be stored; by default the temporary folder.
        spool_limit: How many bytes may wait there for each process.
        timing: Record when the GPU started and ended each packet and copy.
        stacks: Record the call site of each packet and copy.
        plugins: Libraries that may change each packet before the GPU sees it, or inject others.
        delay: Seconds from the program's start before anything is recorded.
        duration: Seconds, after `delay`, for which to record. The program runs on.
        keep_last: Keep only each process's newest packets, copies and ranges: this many of each.

    Raises:
        LaunchError: The program cannot be started. Nothing is left on disk.
        TraceError: The trace cannot be made or finished.
        ProgramTimeoutError: The timeout passed. The trace is finished, in its `trace_path`.
        ProgramHangError: Likewise, for `kill_on_hang`.
    """
    arguments = _arguments(command)
    if subprocess.PIPE in (stdin, stdout, stderr):
        raise RocproxyError("Nothing would serve a PIPE, so the program would hang. Pass a file.")
    if cwd is not None and not Path(cwd).is_dir():
        raise RocproxyError(f"Cannot run the program in {cwd}: there is no such folder.")
    settings = Settings(
        output=_path(output),
        force=force,
        simulator=sim if isinstance(sim, Simulator) else Simulator() if sim else None,
        spool=_path(spool),
        spool_limit=DEFAULT_SPOOL_LIMIT if spool_limit is None else spool_limit,
        hangs=HangPolicy(hang_after, kill_on_hang, on_hang),
        features=Features(
            timing=timing,
            stacks=stacks,
            plugins=checked(plugins),
            delay=delay,
            duration=duration,
            keep_last=keep_last,
        ),
    )
    launch = partial(start, arguments, cwd=_path(cwd), stdin=stdin, stdout=stdout, stderr=stderr)
    recording = Recording(arguments, os.environ if env is None else env, settings, launch)
    return trace.load(_wait(recording, timeout))


def _arguments(command: Sequence[PathLike]) -> list[str]:
    if isinstance(command, str | bytes | os.PathLike) or not command:
        raise RocproxyError(
            f"The command must be a list such as ['./app', '--size', '4'], not {command!r}."
        )
    return [os.fsdecode(argument) for argument in command]


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _wait(recording: Recording, timeout: float | None) -> Path:
    try:
        recording.program.wait(timeout)
    except subprocess.TimeoutExpired:
        _end(recording.program)
        path = recording.finish()
        error = ProgramTimeoutError(
            f"The program was ended after {timeout:g} seconds. What it had sent is in {path}."
        )
        error.trace_path = path
        raise error from None
    except BaseException as interruption:  # Ctrl-C, or a notebook's stop button
        _end(recording.program)
        interruption.add_note(f"What the program had sent is in {recording.finish()}.")
        raise
    path = recording.finish()
    if hang := recording.fatal_hang:
        error = ProgramHangError(
            f"The program was ended, because its GPU work had not moved for {hang.seconds:.1f} "
            f"seconds. See `rocproxy status {shlex.quote(str(path))}`."
        )
        error.trace_path = path
        raise error
    return path


def _end(program: Process) -> None:
    # Politely at first, so that a launcher such as mpirun can take its ranks down.
    program.terminate()
    try:
        with suppress(subprocess.TimeoutExpired):
            program.wait(_GRACE_SECONDS)
    finally:
        program.kill()
