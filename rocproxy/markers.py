"""Ranges, marks and pauses for Python programs. Without `rocproxy trace` they do nothing.

Traced programs import this module, so it uses the standard library only.
"""

import ctypes
import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "roctxMarkA": (None, ctypes.c_char_p),
    "roctxRangePushA": (ctypes.c_int, ctypes.c_char_p),
    "roctxRangePop": (ctypes.c_int,),
    "roctxRangeStartA": (ctypes.c_uint64, ctypes.c_char_p),
    "roctxRangeStop": (None, ctypes.c_uint64),
    "roctxProfilerPause": (ctypes.c_int, ctypes.c_uint64),
    "roctxProfilerResume": (ctypes.c_int, ctypes.c_uint64),
}


class range:
    """Name a stretch of the program: `with rocproxy.range("step"):` or `@rocproxy.range("step")`.

    Ranges nest within a thread, and label the packets and copies that this thread sends. With
    `all_threads` the range may overlap others and labels the work of every thread that has no range
    of its own. Use that around an `await`; a decorated coroutine function gets it by itself.
    """

    def __init__(self, name: str, *, all_threads: bool = False) -> None:
        self._name, self._label = name, _encode(name)
        self._all_threads = all_threads
        self._handles: list[int] = []

    def __enter__(self) -> None:
        if self._all_threads:
            self._handles.append(_roctx("roctxRangeStartA")(self._label))
        else:
            _roctx("roctxRangePushA")(self._label)

    def __exit__(self, *_: object) -> None:
        if self._all_threads:
            _roctx("roctxRangeStop")(self._handles.pop())
        else:
            _roctx("roctxRangePop")()

    def __call__(self, function: _Function) -> _Function:
        """Return `function` with a range around each call."""

        @wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            with range(self._name, all_threads=self._all_threads):
                return function(*args, **keywords)

        @wraps(function)
        async def call_and_await(*args: Any, **keywords: Any) -> Any:
            with range(self._name, all_threads=True):
                return await function(*args, **keywords)

        return cast(_Function, call_and_await if inspect.iscoroutinefunction(function) else call)


def mark(name: str) -> None:
    """Name this moment."""
    _roctx("roctxMarkA")(_encode(name))


def pause(tid: int = 0) -> None:
    """Stop recording all threads, or the one whose `threading.get_native_id()` is `tid`."""
    _roctx("roctxProfilerPause")(tid)


def resume(tid: int = 0) -> None:
    """Record all threads again, or one."""
    _roctx("roctxProfilerResume")(tid)


def _encode(name: object) -> bytes:
    if not isinstance(name, str):
        raise TypeError(
            f'A name must be a str, not {type(name).__name__}: as in @rocproxy.range("step").'
        )
    return name.encode(errors="backslashreplace").replace(b"\0", b"\\x00")


@cache
def _roctx(name: str) -> Callable[..., int]:
    """Return the preloaded function, or one that does nothing."""
    try:
        # It keeps the GIL: these calls never wait, and giving it up would let other threads in.
        return ctypes.PYFUNCTYPE(*_SIGNATURES[name])((name, ctypes.PyDLL(None)))
    except AttributeError:
        return lambda *_: 0
