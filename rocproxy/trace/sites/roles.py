"""Decides whose code each frame runs, and which frame of a stack is its call site."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any

from rocproxy.trace.sites.installed import is_installed

_RUNTIME = re.compile(r"lib(amdhip64|hsa-runtime64|amdocl\w*|OpenCL|omptarget)[.-]")
# These stand between the runtime's frames, as in pthread_once, or between it and a binding.
_SYSTEM = re.compile(r"(lib(c|pthread|stdc\+\+|c\+\+|gcc_s|ffi)|ld)[.-]")
_WRAPPER_FILE = re.compile(r"/include/(hip|CL)/")
_WRAPPER_FUNCTION = re.compile(r"__device_stub__|^(hipError_t|void) hip[A-Z]\w*<")
_ROCM_LIBRARY = re.compile(
    r"lib((roc|hip)(blas|fft|rand|solver|sparse)(lt)?|rocalution|hiptensor|MIOpen|migraphx\w*|rccl"
    r"|rocprofiler\w*|roctracer64)[.-]"
)
_INTERPRETER = re.compile(r"(lib)?python[\d.]*[a-z]{0,2}(\.so.*)?$")
_INTERPRETER_FILE = re.compile(r"(^|/)(Include|Modules|Objects|Parser|Python)/")
_STANDARD_LIBRARY = re.compile(
    r"^<frozen |/lib(64)?/python3\.?\d+t?(\.zip)?/(?!(site|dist)-packages/)"
)
_TYPED_IN = re.compile(r"<(stdin|console|python-input|ipython-input|doctest)")


@dataclass(frozen=True)
class Source:
    """A place in the source, as far as it is known."""

    function: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Frame:
    """One function on a stack. Those inlined into another share its return address."""

    object: str
    offset: int
    source: Source
    role: str
    is_python: bool = False
    inlined: bool = False
    imported_api: str | None = None  # what the instruction before the return address calls

    def site(self) -> str:
        """Return its place in one text."""
        source = self.source
        place = PurePath(self.object).name + ("" if self.is_python else f"+{self.offset:#x}")
        if source.file and source.line:
            place = f"{PurePath(source.file).name}:{source.line}"
        return f"{place} in {source.function}" if source.function else place

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Its columns of `stacks`."""
        return vars(self.source) | {
            "role": self.role,
            "language": "python" if self.is_python else "native",
            "inlined": self.inlined,
            "object": self.object,
            "offset": self.offset,
        }


def is_runtime(path: str) -> bool:
    """Return whether a library is HIP, HSA, or another that stands between them and programs."""
    return bool(_RUNTIME.match(PurePath(path).name))


def native_role(path: str, source: Source, holds_python: bool) -> str:
    """Return the role of a place in the object at `path`, which may hold the Python interpreter."""
    name, file, function = PurePath(path).name, source.file or "", source.function or ""
    if is_runtime(path):
        return "runtime"
    if _SYSTEM.match(name) or _STANDARD_LIBRARY.search(path) or _INTERPRETER.match(name):
        return "system"
    if holds_python and (_INTERPRETER_FILE.search(file) or function.startswith(("Py", "_Py"))):
        return "system"  # a program that embeds Python statically has frames of its own too
    if _WRAPPER_FILE.search(file) or _WRAPPER_FUNCTION.search(function):
        return "wrapper"
    if _ROCM_LIBRARY.match(name) or is_installed(file):
        return "library"
    is_program_with_lines = ".so" not in name and source.line is not None
    return "library" if is_installed(path) and not is_program_with_lines else "user"


def python_role(file: str) -> str:
    """Return the role of the Python code in `file`."""
    if _STANDARD_LIBRARY.search(file):
        return "system"
    return "library" if is_installed(file) else "user"


def settle_roles(frames: Sequence[Frame], user_code: tuple[str, ...]) -> list[Frame]:
    """Return a stack's frames, with the roles that depend on the rest of it or on `user_code`."""
    settled = list(frames)
    caller = "user"
    for depth in reversed(range(len(settled))):
        frame = settled[depth]
        if not frame.is_python:
            continue
        # Code that was compiled from a string belongs to whoever runs it.
        is_generated = frame.object.startswith("<") and not _TYPED_IN.match(frame.object)
        if is_generated and frame.role == "user" and caller != "user":
            settled[depth] = replace(frame, role="library")
        if frame.role != "system":
            caller = settled[depth].role
    named = [_is_named(frame, user_code) for frame in settled] if user_code else []
    if not any(named):
        return settled
    return [
        replace(frame, role="user" if is_named else "library")
        if frame.role == ("library" if is_named else "user")
        else frame
        for frame, is_named in zip(settled, named, strict=True)
    ]


def _is_named(frame: Frame, user_code: tuple[str, ...]) -> bool:
    # A function from an installed header is not the user's for being inlined into their program.
    file = frame.source.file or ""
    paths = [file] if is_installed(file) else [file, frame.object]
    return frame.role in ("user", "library") and any(_lies_in(path, user_code) for path in paths)


@lru_cache(maxsize=4096)
def _lies_in(path: str, user_code: tuple[str, ...]) -> bool:
    """Naming a project's folder does not name the packages in its virtual environment."""
    if not path.startswith("/") or "\0" in path:
        return False
    real = os.path.realpath(path)
    roots = [root for root in user_code if PurePath(real).is_relative_to(root)]
    return any(is_installed(root) or not is_installed(real) for root in roots)


def call_site(frames: Sequence[Frame]) -> Frame | None:
    """Return the innermost frame of the user's code, or else of the nearest thing to it."""
    own = [frame for frame in frames if frame.role == "user"]
    if any(frame.is_python for frame in own):
        # A Python line says more than an offset in an extension without debug information.
        return next(frame for frame in own if frame.is_python or frame.source.line)
    libraries = [frame for frame in frames if frame.role == "library"]
    choices = (
        own,
        [frame for frame in libraries if frame.is_python],
        libraries,
        [frame for frame in frames if frame.is_python],
    )
    return next((choice[0] for choice in choices if choice), None)
