"""Starts a program as a shell would, and explains why one cannot be started."""

import errno
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NoReturn, TypeAlias, TypeVar

from rocproxy.errors import LaunchError, ProgramNotFoundError
from rocproxy.targets import warn_of_other_targets
from rocproxy.trace.masking import mask_text

Stream: TypeAlias = int | IO[Any] | None
Process: TypeAlias = subprocess.Popen[bytes]
_Started = TypeVar("_Started")

# Python ignores these two as it starts. The `rocproxy` command (hooks/launcher) lists in this
# variable those that its caller had ignored already, and they stay ignored for the program.
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_IGNORED_BY_CALLER = "ROCPROXY_IGNORED_SIGNALS"


def start(
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    cwd: Path | None = None,
    stdin: Stream = None,
    stdout: Stream = None,
    stderr: Stream = None,
    before_exec: Callable[[], None] | None = None,
) -> Process:
    """Start `command` as a child, with every descriptor that this process may pass on."""
    env = _without_our_note(env)
    must_prepare = before_exec or _ignored_by_caller()

    def prepare() -> None:
        _restore_callers_signals()
        if before_exec:
            before_exec()

    def spawn(arguments: Sequence[str]) -> Process:
        # MPICH, Flux and Slurm reach their ranks through an inherited descriptor.
        return subprocess.Popen(
            arguments,
            env=env,
            # Either of these rules out posix_spawn, which leaves two signals ignored.
            preexec_fn=prepare if must_prepare else None,
            cwd=cwd or (None if must_prepare else os.curdir),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            close_fds=False,
        )

    return _as_a_shell(spawn, command, env, cwd or Path())


def become(command: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Replace this process with `command`."""
    env = _without_our_note(env)
    _restore_callers_signals()
    _as_a_shell(lambda arguments: os.execvpe(arguments[0], [*arguments], env), command, env, Path())


def _ignored_by_caller() -> list[str]:
    return os.environ.get(_IGNORED_BY_CALLER, "").split()


def _restore_callers_signals() -> None:
    for number in _IGNORED_BY_PYTHON:
        is_ignored = number.name in _ignored_by_caller()
        signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)


def _without_our_note(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name != _IGNORED_BY_CALLER}


def _as_a_shell(
    launch: Callable[[Sequence[str]], _Started],
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
) -> _Started:
    name = command[0]
    if not name:
        raise ProgramNotFoundError("The program's name is empty. Is a shell variable unset?")
    if env.get("ROCPROXY_SIM_COMPUTE") and (file := _locate(name, env, cwd)):
        warn_of_other_targets(file)
    try:
        return launch(command)
    except OSError as error:
        file = _locate(name, env, cwd)
        if error.errno == errno.ENOEXEC and file and _is_text(file):
            return launch(["/bin/sh", str(file), *command[1:]])
        raise _explain(error, mask_text(name), file, cwd) from None


def _locate(name: str, env: Mapping[str, str], cwd: Path) -> Path | None:
    if "/" in name:
        return cwd / name if os.access(cwd / name, os.F_OK) else None
    found = shutil.which(name, os.F_OK, os.pathsep.join(os.get_exec_path(env)))
    return Path(found) if found else None


def _is_text(file: Path) -> bool:
    with file.open("rb") as opened:
        return b"\0" not in opened.readline(256)


def _explain(error: OSError, name: str, file: Path | None, cwd: Path) -> LaunchError:
    if error.errno == errno.ENOENT:
        if file:
            advice = "the file exists, but its interpreter does not. Check its #! line or loader"
        elif " " in name:
            advice = "no such program. If that includes its arguments, leave out the quotes"
        elif "/" in name:
            advice = "no such file. Check the path"
        elif os.access(cwd / name, os.X_OK):
            advice = f"command not found. For the one in this folder, write ./{name}"
        else:
            advice = "command not found. Check its spelling and PATH"
        return ProgramNotFoundError(f"Cannot run {name}: {advice}.")
    if file and file.is_dir():
        return LaunchError(f"Cannot run {name}: it is a folder. Name the program inside it.")
    if file and error.errno == errno.EACCES:
        return LaunchError(f"Cannot run {name}: it is not executable. Try chmod +x.")
    return LaunchError(f"Cannot run {name}: {error.strerror or repr(error)}.")
