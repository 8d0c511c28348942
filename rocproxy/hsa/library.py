"""Loads the HSA runtime, and turns its statuses into exceptions."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rocproxy.errors import RocproxyError
from rocproxy.hsa import abi

SONAME = "libhsa-runtime64.so.1"


class HsaError(RocproxyError):
    """The runtime refused a call, stopped a queue, or could not be used."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The runtime's hsa_status_t, where it gave one."""


class HsaTimeoutError(HsaError, TimeoutError):
    """A wait ran out of time."""


class _SymbolInfo(ctypes.Structure):  # Dl_info
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


class Library:
    """The runtime's functions, as attributes. One that returns a failure raises HsaError."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        handle = _open(path)
        try:
            for name, arguments in abi.STATUS_FUNCTIONS.items():
                self._bind(handle[name], ctypes.c_int, *arguments).errcheck = self._check
            for name, signature in abi.VALUE_FUNCTIONS.items():
                self._bind(handle[name], *signature)
        except AttributeError as error:
            raise HsaError(f"Not an HSA runtime of ROCm 5.2 or later: {error}") from None

    @property
    def file(self) -> str:
        """The file that the loader took, with links resolved."""
        found = _SymbolInfo()
        ctypes.CDLL(None).dladdr(self.hsa_init, ctypes.byref(found))
        return os.path.realpath(os.fsdecode(found.file))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        # Only names that were not bound arrive here. This also gives the bound ones their type.
        raise AttributeError(f"The bindings do not declare {name}")

    def error(self, what: str, status: int) -> HsaError:
        """Return an exception that carries the runtime's own words for `status`."""
        text = ctypes.c_char_p()
        self.hsa_status_string(status, ctypes.byref(text))
        reason = text.value.decode() if text.value else f"status {status:#x}"
        return HsaError(f"{what}: {reason}", status)

    def _bind(self, function: Any, result: Any, *arguments: Any) -> Any:
        function.restype, function.argtypes = result, arguments
        setattr(self, function.__name__, function)
        return function

    def _check(self, status: int, function: Any, _arguments: object) -> None:
        if status != 0:
            raise self.error(f"{function.__name__} failed", status)


def _open(path: str | os.PathLike[str] | None) -> ctypes.CDLL:
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    failures = []
    for candidate in [os.fspath(path)] if path else [SONAME, str(rocm / "lib" / SONAME)]:
        try:
            return ctypes.CDLL(candidate)
        except OSError as error:
            failures.append(str(error))
    raise HsaError(
        f"Cannot load the HSA runtime ({'; '.join(failures)}). Install ROCm, or set ROCM_PATH."
    )


def output(kind: Any, function: Callable[..., Any], *arguments: object) -> Any:
    """Call a function whose last argument receives a `kind`, and return that value."""
    result = kind()
    function(*arguments, ctypes.byref(result))
    return result.value


def collect(visitor: Any, iterate: Callable[..., Any], *arguments: object) -> list[int]:
    """Return the handles that one of the runtime's iterate functions visits."""
    handles: list[int] = []

    def visit(*visited: Any) -> int:
        handles.append(visited[-2])  # the last is the caller's data
        return 0

    iterate(*arguments, visitor(visit), None)
    return handles


def handle_array(handles: list[int]) -> ctypes.Array[abi.Handle] | None:
    """Return handles as a C array. The runtime wants a null pointer for none."""
    return (abi.Handle * len(handles))(*handles) if handles else None
