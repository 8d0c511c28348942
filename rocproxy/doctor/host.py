"""Checks what rocproxy needs besides a GPU: its own libraries, a spool folder and a clock."""

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from rocproxy.capture.spool.folder import make_spool_folder, remove_spool_folder
from rocproxy.doctor.diagnosis import Diagnosis, Severity
from rocproxy.doctor.driver import container, read_value
from rocproxy.errors import TraceError

_NETWORK_FILE_SYSTEMS = re.compile(
    r"nfs4?|lustre|gpfs|beegfs|ceph|cifs|smb3|panfs|wekafs|9p|virtiofs|fuse\.(ssh|gluster)fs"
)
_LOAD = """
import ctypes, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
try:
    ctypes.CDLL(sys.argv[1])
except OSError as error:
    sys.exit(str(error))
"""


def describe_system(root: Path) -> Diagnosis:
    """Return the versions that a bug report needs."""
    name = re.search(r'^PRETTY_NAME="?([^"\n]*)', read_value(root / "etc/os-release"), re.M)
    kind = container(root)
    parts = [
        name[1] if name else "",
        f"Linux {platform.release()}",
        " ".join(platform.libc_ver()),
        f"{len(os.sched_getaffinity(0))} CPUs",
        f"in {kind}" if kind else "",
    ]
    return Diagnosis("system", Severity.OK, ", ".join(filter(None, parts)))


def describe_packages() -> Diagnosis:
    """Return the versions of rocproxy and of what it stands on."""
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "pyarrow"))
    message = f"{version('rocproxy')}, Python {platform.python_version()}, {packages}"
    return Diagnosis("rocproxy", Severity.OK, message)


def check_library(library: Path) -> Diagnosis:
    """Load one of our libraries in another process, so that a crash there spares us."""
    command = [sys.executable, "-I", "-S", "-c", _LOAD, str(library)]
    loaded = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if loaded.returncode == 0:
        return Diagnosis("rocproxy", Severity.OK, f"{library.name} loads.")
    reason = loaded.stderr.strip().removeprefix(f"{library}: ") or "it crashed the loader"
    fix = "Reinstall rocproxy on this machine, on a file system that is not mounted noexec."
    return Diagnosis("rocproxy", Severity.PROBLEM, f"{library} does not load: {reason}.", fix)


def check_spool(folder: Path, limit: int, root: Path) -> Diagnosis:
    """Check that spools of up to `limit` bytes can be kept in `folder`, on local storage."""
    try:
        remove_spool_folder(make_spool_folder(folder))
    except TraceError as error:
        reason = getattr(error.__cause__, "strerror", error)
        fix = "Name a writable folder on this machine's own storage with --spool or TMPDIR."
        return Diagnosis("spool", Severity.PROBLEM, f"Cannot write to {folder}: {reason}.", fix)
    kind, free = _file_system(folder.resolve(), root), shutil.disk_usage(folder).free
    facts = f"{folder} ({kind}) has {free / 2**30:,.1f} GiB free."
    if _NETWORK_FILE_SYSTEMS.fullmatch(kind):
        message = f"{facts} It is a network file system, for which a traced program would wait."
        fix = "Trace with --spool /dev/shm, or a folder on a local disk."
        return Diagnosis("spool", Severity.WARNING, message, fix)
    if free < limit:
        message = f"{facts} A spool may need {limit / 2**30:,.0f} GiB if the collector lags."
        fix = "If a trace reports lost packets, name a larger folder with --spool."
        return Diagnosis("spool", Severity.WARNING, message, fix)
    return Diagnosis("spool", Severity.OK, facts)


def _file_system(folder: Path, root: Path) -> str:
    kinds = {}  # A later mount covers an earlier one at the same place.
    for line in read_value(root / "proc/self/mounts").splitlines():
        _, place, kind, *_ = line.split(" ")
        kinds[Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place))] = kind
    return next((kinds[place] for place in (folder, *folder.parents) if place in kinds), "unknown")


def check_clock(root: Path) -> Diagnosis:
    """Check that the kernel trusts the CPU's counter, without which the shim does not use it."""
    folder = root / "sys/devices/system/clocksource/clocksource0"
    source = read_value(folder / "current_clocksource") or "unknown"
    if source == "tsc":
        return Diagnosis("clock", Severity.OK, "tsc")
    message = f"The clock source is {source}, not tsc. Traces are right, but packets cost more."
    if "tsc" in read_value(folder / "available_clocksource").split():
        fix = f"echo tsc | sudo tee /{folder.relative_to(root)}/current_clocksource"
    else:
        fix = "See why the kernel offers no tsc with `sudo dmesg | grep -i tsc`."
    return Diagnosis("clock", Severity.WARNING, message, fix)
