"""`rocproxy.run` and `rocproxy.stream`: trace a program from Python."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeAlias, TypeVar

from rocproxy import trace
from rocproxy.capture.features import Features
from rocproxy.capture.plugins import checked
from rocproxy.capture.spool.folder import DEFAULT_SPOOL_LIMIT
from rocproxy.errors import RocproxyError
from rocproxy.runner.hangs.policy import Hang, HangPolicy, Idle, log_hang
from rocproxy.runner.program import Stream, start
from rocproxy.runner.recording import Recording, Settings
from rocproxy.runner.simulator import Simulator
from rocproxy.runner.waiting import see_out
from rocproxy.trace.masking import mask_text

if TYPE_CHECKING:
    from pandas import DataFrame

    from rocproxy.runner.stream import PacketStream

PathLike: TypeAlias = str | os.PathLike[str]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _Plan(NamedTuple):
    """A run whose arguments are checked. `start` takes the other arguments of Recording."""

    start: Callable[..., Recording]
    timeout: float | None
    on_submit: "Callable[[DataFrame], object] | None"
    drops_packets: bool


def _plan(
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
    on_idle: Callable[[Idle], None] = log_hang,
    spool: PathLike | None = None,
    spool_limit: int | None = None,
    timing: bool = False,
    stacks: bool = False,
    shmem_api: bool = False,
    shmem: bool = True,
    plugins: Sequence[PathLike] = (),
    delay: float | None = None,
    duration: float | None = None,
    keep_last: int | None = None,
    on_submit: "Callable[[DataFrame], object] | None" = None,
) -> _Plan:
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
        hangs=HangPolicy(hang_after, kill_on_hang, on_hang, on_idle),
        features=Features(
            timing=timing,
            stacks=stacks,
            shmem_api=shmem_api,
            shmem=shmem,
            plugins=checked(plugins),
            delay=delay,
            duration=duration,
            keep_last=keep_last,
        ),
    )
    launch = partial(start, arguments, cwd=_path(cwd), stdin=stdin, stdout=stdout, stderr=stderr)
    variables = os.environ if env is None else env
    record = partial(Recording, arguments, variables, settings, launch)
    return _Plan(record, timeout, on_submit, drops_packets=keep_last is not None)


def _planned_by(
    plan: Callable[_Arguments, _Plan],
) -> Callable[[Callable[[_Plan], _Result]], Callable[_Arguments, _Result]]:
    """Give a function that carries out a plan the arguments of `plan`, so they are listed once."""

    def decorate(carry_out: Callable[[_Plan], _Result]) -> Callable[_Arguments, _Result]:
        @wraps(carry_out, assigned=("__name__", "__qualname__", "__doc__"))
        def entry(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            return carry_out(plan(*args, **kwargs))

        result = signature(carry_out).return_annotation
        vars(entry)["__signature__"] = signature(plan).replace(return_annotation=result)
        return entry

    return decorate


@_planned_by(_plan)
def run(plan: _Plan) -> "trace.Trace":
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
        hang_after: Seconds for which a queue with work may stand still before `on_hang` is called.
        kill_on_hang: Then end the program and all that it started.
        on_hang: Called on another thread. By default it logs the report as a warning.
        on_idle: Likewise, when for that long the GPU has had no work and the host has sent none.
        spool: Where packets wait to be stored; by default the temporary folder.
        spool_limit: How many bytes may wait there for each process. By default, as many
            as the disk has room for.
        timing: Record when the GPU started and ended each packet and copy.
        stacks: Record the call site of each packet and copy.
        shmem_api: Patch rocSHMEM's functions, to record host calls by name and when commands end.
        shmem: False leaves rocSHMEM alone: it is not looked for, and nothing of it is recorded.
        plugins: Libraries that may change each packet before the GPU sees it, or inject others.
        delay: Seconds from the program's start before anything is recorded.
        duration: Seconds, after `delay`, for which to record. The program runs on.
        keep_last: Keep only each process's newest packets, copies and ranges: this many of each.
        on_submit: Gets DataFrames of packets while the program runs, on the caller's thread. It
            cannot slow the program. What it raises is raised once the program has ended.

    Raises:
        LaunchError: The program cannot be started. Nothing is left on disk.
        TraceError: The trace cannot be made or finished.
        ProgramTimeoutError: The timeout passed. The trace is finished, in its `trace_path`.
        ProgramHangError: Likewise, for `kill_on_hang`.
    """
    if plan.on_submit is not None:
        return _stream(plan).feed(plan.on_submit)
    return trace.load(see_out(plan.start(), plan.timeout))


@_planned_by(_plan)
def stream(plan: _Plan) -> "PacketStream":
    """Start a program, and return an iterator of DataFrames of its packets as it sends them.

    The arguments and errors are those of `run`. The result's `wait` gives the whole trace.
    """
    if plan.on_submit is not None:
        raise RocproxyError("stream() yields the batches itself. Pass on_submit to run().")
    return _stream(plan)


def _stream(plan: _Plan) -> "PacketStream":
    if plan.drops_packets:
        raise RocproxyError(
            "Batches are read back from the trace, so keep_last could drop them before they are "
            "read. Leave it out, or use delay and duration."
        )
    # Before the program starts, so that not even its first packets wait for these to load.
    import_module("rocproxy.capture.collector")
    from rocproxy.runner.stream import PacketStream

    return PacketStream(plan.start, plan.timeout)


def _arguments(command: Sequence[PathLike]) -> list[str]:
    if isinstance(command, str | bytes | os.PathLike) or not command:
        shown = mask_text(repr(command))
        raise RocproxyError(
            f"The command must be a list such as ['./app', '--size', '4'], not {shown}."
        )
    return [os.fsdecode(argument) for argument in command]


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
