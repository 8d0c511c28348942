"""Finds the copies of the HSA runtime, since a program may not load the one that we test."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from rocproxy.doctor.diagnosis import Diagnosis, Severity

_NAME = "libhsa-runtime64*.so*"
_SYSTEM_FOLDERS = ("opt/rocm*/lib*", "opt/rocm/*/lib", "usr/lib*", "usr/lib/*-gnu", "usr/local/lib")
_WHEEL_FOLDERS = ("*/lib", "*.libs", "triton/backends/amd/lib")


def describe(file: str) -> str:
    """Return a runtime's path, with the version that its name gives."""
    version = re.search(r"\.so\.(\d+\.\d+\.(\d+))$", file)
    if not version:
        return file
    # AMD's own builds end in the release: 60303 is ROCm 6.3.3.
    major, rest = divmod(int(version[2]), 10_000)
    release = f"ROCm {major}.{rest // 100}.{rest % 100}" if major else f"ROCr {version[1]}"
    return f"{file} ({release})"


def check_copies(used: str | None, env: Mapping[str, str], root: Path) -> Iterator[Diagnosis]:
    """Yield each copy other than `used`: in ROCm's usual folders, on the paths, and in wheels."""
    prefixes = [env.get("ROCM_PATH"), env.get("CONDA_PREFIX")]
    named = [*env.get("LD_LIBRARY_PATH", "").split(":"), *(f"{p}/lib" for p in prefixes if p)]
    places = [
        *((root, f"{folder}/") for folder in _SYSTEM_FOLDERS),
        *((Path(folder), "") for folder in named if folder),
        *((Path(site), f"{inner}/") for site in _sites(env) for inner in _WHEEL_FOLDERS),
    ]
    files: set[str] = set()
    for base, pattern in places:
        with suppress(OSError):  # a folder that is closed to this user
            files.update(map(os.path.realpath, base.glob(pattern + _NAME)))
    for file in sorted(filter(os.path.isfile, files - {used or ""})):
        yield Diagnosis("runtime", Severity.NOTE, f"Another copy: {describe(file)}")


def _sites(env: Mapping[str, str]) -> list[str]:
    """Return our own Python's folders, and those of the environments that the user activated."""
    prefixes = filter(None, (env.get("VIRTUAL_ENV"), env.get("CONDA_PREFIX")))
    active = (site for p in prefixes for site in Path(p).glob("lib/python*/site-packages"))
    return [*filter(None, sys.path), *map(str, active)]
