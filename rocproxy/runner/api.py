"""`rocproxy.run` and `rocproxy.stream`: trace a program from Python."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict, Unpack

from rocproxy import trace
from rocproxy.capture.features import Features, checked_user_code
from rocproxy.capture.plugins import checked
from rocproxy.capture.spool.folder import DEFAULT_SPOOL_LIMIT
from rocproxy.errors import RocproxyError
from rocproxy.runner.hangs.policy import Hang, HangPolicy, Idle, log_hang
from rocproxy.runner.program import Stream, start
from rocproxy.runner.recording import Recording, Settings
from rocproxy.runner.simulator import Simulator
from rocproxy.runner.waiting import Finish, wait_for_trace
from rocproxy.trace.masking import mask_text
from rocproxy.trace.steps.request import StepRequest, StepsLike

if TYPE_CHECKING:
    from pandas import DataFrame

    from rocproxy.runner.stream import PacketStream

PathLike: TypeAlias = str | os.PathLike[str]


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `run` and `stream`. `run` describes each."""

    output: PathLike | None
    sim: bool | Simulator
    force: bool
    env: Mapping[str, str] | None
    cwd: PathLike | None
    stdin: Stream
    stdout: Stream
    stderr: Stream
    timeout: float | None
    hang_after: float | None
    kill_on_hang: bool
    on_hang: Callable[[Hang], None]
    on_idle: Callable[[Idle], None]
    spool: PathLike | None
    spool_limit: int | None
    calls: bool
    timing: bool
    stacks: bool
    user_code: Sequence[PathLike]
    shmem_api: bool
    shmem: bool
    plugins: Sequence[PathLike]
    delay: float | None
    duration: float | None
    keep_last: int | None
    range: str | None
    steps: "StepsLike | None"
    paused: bool
    on_submit: "Callable[[DataFrame], object] | None"


def run(command: Sequence[PathLike], **options: Unpack[RunOptions]) -> "trace.Trace":
    """Run a program to its end, and return the trace of what it sent to the GPU.

    A program that fails is no error: see the trace's `returncode`. Any thread may call this.
    The ranks of a job share one trace, which is complete only once the last of them has ended.
    Every option is off by default, except `calls` and `shmem`.

    Args:
        command: The program and its arguments.
        output: The trace's folder; by default `traces/<program>-<date>-<time>`. Like `spool`, it
            is relative to the caller's working folder, not to `cwd`.
        sim: True or a `Simulator`, to run on a simulated GPU. See `Simulator.compute`.
        force: Replace a trace that is already in `output`, unless it is still being recorded.
        env, cwd, stdin, stdout, stderr: As for `subprocess.run`, except that PIPE is refused.
        timeout: Seconds after which the program gets SIGTERM, and two seconds later SIGKILL.
        hang_after: Seconds for which a queue with work may stand still before `on_hang` is called.
        kill_on_hang: Then end the program and all that it started.
        on_hang: Called on another thread. By default it logs the report as a warning.
        on_idle: Likewise, when for that long the GPU has had no work and the host has sent none.
        spool: Where packets wait to be stored; by default the temporary folder.
        spool_limit: How many bytes may wait there for each process. By default, as many
            as the disk has room for.
        calls: False leaves HIP alone: its calls are not recorded, and no packet names one.
        timing: Record when the GPU started and ended each packet and copy.
        stacks: Record the call site of each packet and copy.
        user_code: Files and folders to take call sites from, where a stack passes through one. By
            default the user's code is all that is not installed.
        shmem_api: Patch rocSHMEM's functions, to record host calls by name and when commands end.
        shmem: False leaves rocSHMEM alone: it is not looked for, and nothing of it is recorded.
        plugins: Libraries that may change each packet before the GPU sees it, or inject others.
        delay: Seconds from the program's start before anything is recorded.
        duration: Seconds, after `delay`, for which to record. The program runs on.
        keep_last: Keep only each process's newest packets, copies and ranges: this many of each.
        range: Record only what is sent in the steps of the range with this name or path.
        steps: Only these steps, as for `load`.
        paused: Record nothing until `resume_trace` is called, or the program resumes.
        on_submit: Gets DataFrames of packets while the program runs, on the caller's thread. It
            cannot slow the program. What it raises is raised once the program has ended.

    Raises:
        LaunchError: The program cannot be started. Nothing is left on disk.
        TraceError: The trace cannot be made or finished.
        ProgramTimeoutError: The timeout passed. The trace is finished, in its `trace_path`.
        ProgramHangError: Likewise, for `kill_on_hang`.
    """
    if (on_submit := options.get("on_submit")) is not None:
        return _stream(command, options).feed(on_submit)
    return run_and_finish(command, Recording.finish, **options)


def run_and_finish(
    command: Sequence[PathLike], finish: Finish, /, **options: Unpack[RunOptions]
) -> "trace.Trace":
    """Do as `run` does without `on_submit`, and call `finish` once the program has ended."""
    record = _recorder(command, options)
    return trace.load(wait_for_trace(record(), options.get("timeout"), finish))


def stream(command: Sequence[PathLike], **options: Unpack[RunOptions]) -> "PacketStream":
    """Start a program, and return an iterator of DataFrames of its packets as it sends them.

    The arguments and errors are those of `run`. The result's `wait` gives the whole trace.
    """
    if options.get("on_submit") is not None:
        raise RocproxyError("stream() yields the batches itself. Pass on_submit to run().")
    return _stream(command, options)


def _stream(command: Sequence[PathLike], options: RunOptions) -> "PacketStream":
    record = _recorder(command, options)
    if options.get("keep_last") is not None:
        raise RocproxyError(
            "Batches are read back from the trace, so keep_last could drop them before they are "
            "read. Leave it out, or use delay and duration."
        )
    # Before the program starts, so that not even its first packets wait for these to load.
    import_module("rocproxy.capture.collector")
    from rocproxy.runner.stream import PacketStream

    return PacketStream(record, options.get("timeout"))


def _recorder(command: Sequence[PathLike], options: RunOptions) -> Callable[..., Recording]:
    """Check the arguments, and return a function that starts the program and its recording."""
    if unknown := options.keys() - RunOptions.__optional_keys__:
        known = ", ".join(RunOptions.__annotations__)
        raise TypeError(f"There is no argument {min(unknown)!r}. The arguments are {known}.")
    arguments, cwd, env = _arguments(command), _path(options.get("cwd")), options.get("env")
    stdin, stdout, stderr = options.get("stdin"), options.get("stdout"), options.get("stderr")
    if subprocess.PIPE in (stdin, stdout, stderr):
        raise RocproxyError("Nothing would serve a PIPE, so the program would hang. Pass a file.")
    if cwd is not None and not cwd.is_dir():
        raise RocproxyError(f"Cannot run the program in {cwd}: there is no such folder.")
    launch = partial(start, arguments, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)
    variables = os.environ if env is None else env
    return partial(Recording, arguments, variables, _settings(options), launch)


def _settings(options: RunOptions) -> Settings:
    sim, spool_limit = options.get("sim"), options.get("spool_limit")
    return Settings(
        output=_path(options.get("output")),
        force=options.get("force", False),
        simulator=sim if isinstance(sim, Simulator) else Simulator() if sim else None,
        spool=_path(options.get("spool")),
        spool_limit=DEFAULT_SPOOL_LIMIT if spool_limit is None else spool_limit,
        hangs=HangPolicy(
            options.get("hang_after"),
            options.get("kill_on_hang", False),
            options.get("on_hang", log_hang),
            options.get("on_idle", log_hang),
        ),
        steps=StepRequest.to_record(options.get("range"), options.get("steps")),
        paused=options.get("paused", False),
        features=Features(
            calls=options.get("calls", True),
            timing=options.get("timing", False),
            stacks=options.get("stacks", False),
            user_code=checked_user_code(options.get("user_code", ())),
            shmem_api=options.get("shmem_api", False),
            shmem=options.get("shmem", True),
            plugins=checked(options.get("plugins", ())),
            delay=options.get("delay"),
            duration=options.get("duration"),
            keep_last=options.get("keep_last"),
        ),
    )


def _arguments(command: Sequence[PathLike]) -> list[str]:
    if isinstance(command, str | bytes | os.PathLike) or not command:
        shown = mask_text(repr(command))
        raise RocproxyError(
            f"The command must be a list such as ['./app', '--size', '4'], not {shown}."
        )
    return [os.fsdecode(argument) for argument in command]


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
