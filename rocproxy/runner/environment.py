"""The environment of a program that runs with rocproxy's libraries preloaded."""

import os
import re
import stat
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rocproxy import native
from rocproxy.errors import RocproxyError
from rocproxy.runner.simulator import Simulator
from rocproxy.runner.tool_order import tool_list

# The loader splits LD_PRELOAD at spaces and colons and expands `$`, with no way to escape them.
# The runtime reads quotes and backslashes in HSA_TOOLS_LIB.
_NOT_LISTABLE = re.compile(r"""[\s:$"\\]""")

_ALLOW_PRELOAD = "verify_asan_link_order=0:"

# Without this, a runtime that finds a rocprofiler client skips every other tool.
_ALLOW_TOOLS = {"HSA_TOOLS_ROCPROFILER_V1_TOOLS": "1"}

_SHIM_SETTINGS = {
    **_ALLOW_TOOLS,
    # Either would let HIP send packets past the runtime's queue functions.
    "DEBUG_CLR_DIRECT_DOORBELL": "0",
    "DEBUG_CLR_AQL_DEV_QUEUE": "0",
}


def inherited_environment() -> dict[str, str]:
    """Return the variables that this process was started with.

    `os.environ` is not quite that: under the C locale, Python adds LC_CTYPE as it starts.
    """
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    pairs = (entry.partition("=") for entry in entries)
    return {name: value for name, equals, value in pairs if name and equals}


def with_simulator(env: Mapping[str, str], simulator: Simulator) -> dict[str, str]:
    """Return `env` with a simulated GPU in place of the machine's own."""
    if simulator.log is not None:
        try:
            Path(simulator.log).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RocproxyError(
                f"Cannot make the simulator's log folder {simulator.log}: {error.strerror}."
            ) from error
    library = _listable(native.library("sim"))
    variables = {**env, **simulator.environment(), **_preloading(env, library)}
    if simulator.eager:
        # The first tool is the nearest to the runtime, so it sees what the others send too.
        others = _without(env.get("HSA_TOOLS_LIB", ""), library)
        variables |= {**_ALLOW_TOOLS, "HSA_TOOLS_LIB": f"{library} {others}".rstrip()}
    return variables


def with_shim(env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` with the shim loaded after the user's own libraries and tools."""
    library = _listable(native.library("shim"))
    return {
        **env,
        **_SHIM_SETTINGS,
        **_preloading(env, library),
        "HSA_TOOLS_LIB": tool_list(env, library),
    }


def simulator_settings(env: Mapping[str, str]) -> dict[str, object] | None:
    """Describe the simulated GPU that a program gets from `env`, or return None if it gets none.

    The environment decides, because an enclosing `rocproxy sim` simulates as much as `--sim` does.
    """
    if "librocproxy_sim.so" not in env.get("LD_PRELOAD", ""):
        return None
    default = Simulator()
    gpus, kernel_ns = env.get("ROCPROXY_SIM_GPUS", ""), env.get("ROCPROXY_SIM_KERNEL_NS", "")
    optional = {name: env.get(f"ROCPROXY_SIM_{name.upper()}", "") for name in ("harsh", "fault_at")}
    return {
        "arch": env.get("ROCPROXY_SIM_ARCH") or default.arch,
        "gpus": int(gpus) if gpus.isdecimal() else default.gpus,
        "kernel_us": int(kernel_ns) / 1000 if kernel_ns.isdecimal() else default.kernel_us,
        **{name: int(text) for name, text in optional.items() if text.isdecimal()},
        **({"eager": True} if env.get("ROCPROXY_SIM_EAGER") == "1" else {}),
    }


def _preloading(env: Mapping[str, str], library: Path) -> dict[str, str]:
    # A program built with -fsanitize=address aborts if any library is loaded before ASan's. The
    # check is for libraries that replace malloc, which ours do not. The user's options still win.
    options = env.get("ASAN_OPTIONS", "").removeprefix(_ALLOW_PRELOAD)
    return {
        "LD_PRELOAD": _append(env.get("LD_PRELOAD", ""), library, ":"),
        "ASAN_OPTIONS": _ALLOW_PRELOAD + options,
    }


def _append(libraries: str, library: Path, separator: str) -> str:
    """Add `library` to a list, in place of the copy that an outer rocproxy put there."""
    others = _without(libraries, library)
    return f"{others}{separator}{library}" if others else str(library)


def _without(libraries: str, library: Path) -> str:
    any_copy = rf"(^|[ :])[^ :]*/{re.escape(library.name)}(?=$|[ :])"
    return re.sub(any_copy, "", libraries).strip(" :")


def _listable(library: Path) -> Path:
    """Return a path to `library` that survives in a list of libraries: its own, or a link.

    The link is kept, because the program's children may start long after rocproxy is gone.
    """
    if not _NOT_LISTABLE.search(str(library)):
        return library
    temporary = tempfile.gettempdir()
    links = Path("/tmp" if _NOT_LISTABLE.search(temporary) else temporary)
    links /= f"rocproxy-links-{os.geteuid()}"
    link = links / f"{zlib.crc32(bytes(library.parent)):08x}"
    problem = f"LD_PRELOAD cannot hold the path {library}, and rocproxy cannot link to it"
    try:
        links.mkdir(mode=0o700, exist_ok=True)
        found = links.lstat()
        # Whoever can write here chooses the code that the program loads.
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o22:
            raise RocproxyError(f"{problem}: others can write to {links}. Set TMPDIR elsewhere.")
        with suppress(FileExistsError):
            link.symlink_to(library.parent)
    except OSError as error:
        raise RocproxyError(f"{problem} in {links}: {error.strerror}. Set TMPDIR.") from error
    return link / library.name
