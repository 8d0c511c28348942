"""Keeps a failure of rocproxy from looking like a verdict.

Python exits with 1 for an uncaught exception, and for `diff` and `check` that status says that
something changed. This module imports little, because it also guards the other imports.
"""

import errno
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

CANNOT_COMPARE = 2
CANNOT_JUDGE = 3
NO_VERDICT = {"diff": CANNOT_COMPARE, "check": CANNOT_JUDGE, "baseline": CANNOT_JUDGE}
"""The status with which each of these commands says that it could not reach a verdict."""

# Under a limit, lack of memory also shows as a library or a thread that cannot be started.
_MEMORY_LIMIT, _ = resource.getrlimit(resource.RLIMIT_AS)


@contextmanager
def guarding_verdict(command: str, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """End one of the commands in NO_VERDICT with its status on any exception but `passing`."""
    try:
        yield
    except Exception as error:
        if command not in NO_VERDICT or isinstance(error, passing):
            raise
        # With no memory left even the message can fail, and the status must be right anyway.
        with suppress(Exception):
            _explain(error)
        with suppress(Exception):
            discard_output()
        if is_out_of_memory(error) or _MEMORY_LIMIT != resource.RLIM_INFINITY:
            os._exit(NO_VERDICT[command])  # An orderly exit needs memory, and may crash without.
        sys.exit(NO_VERDICT[command])


@contextmanager
def guarding_native_exit(status: int) -> Iterator[None]:
    """Exit with `status` if native code calls exit() in this block.

    OpenBLAS, which numpy loads, calls exit(1) when it gets no memory. That raises no exception.
    """
    import ctypes

    in_block = True

    def at_exit(_argument: int) -> None:
        if in_block:
            try:
                _say(
                    "A library ended the process, perhaps for lack of memory. There is no verdict."
                )
                _mention_memory_limit()
            finally:
                os._exit(status)

    # Unlike atexit, this takes an owner, by which the handler can be removed before Python ends.
    handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(at_exit)
    libc, owner = ctypes.CDLL(None), ctypes.cast(handler, ctypes.c_void_p)
    libc["__cxa_atexit"](handler, None, owner)
    try:
        yield
    finally:
        in_block = False
        libc["__cxa_finalize"](owner)  # calls the handler, and removes it


def guard_worker_pools(status: int) -> None:
    """From now on, exit with `status` if the thread that manages a pool of workers fails.

    That thread starts another, which takes memory. If it cannot, Python 3.11 waits for ever.
    """
    import threading

    usual = threading.excepthook

    def on_failure(failure: threading.ExceptHookArgs) -> None:
        if type(failure.thread).__module__ == "concurrent.futures.process" and failure.exc_value:
            try:
                _explain(failure.exc_value)
            finally:
                os._exit(status)  # The workers end with their parent.
        usual(failure)

    threading.excepthook = on_failure


def discard_output() -> None:
    """Drop what cannot be written: Python would try again as it exits, and change the status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether Python or the system refused an allocation."""
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def _explain(error: BaseException) -> None:
    if is_out_of_memory(error):
        _say("Out of memory, so there is no verdict.")
    else:
        sys.excepthook(type(error), error, error.__traceback__)
        # Libraries wrap a failed import in pages of advice. Its cause says what happened.
        while isinstance(error, ImportError) and error.__cause__:
            error = error.__cause__
        _say(f"An internal error left no verdict. {type(error).__name__}: {error}")
    _mention_memory_limit()


def _mention_memory_limit() -> None:
    if _MEMORY_LIMIT != resource.RLIM_INFINITY:
        _say(f"Memory is limited to {_MEMORY_LIMIT >> 20:,} MiB. Try a higher `ulimit -v`.")


def _say(message: str) -> None:
    print(f"rocproxy: {message}", file=sys.stderr, flush=True)
