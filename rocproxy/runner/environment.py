"""The environment of a program that runs with rocproxy's libraries preloaded."""

import os
import re
import stat
import tempfile
import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from rocproxy import native
from rocproxy.errors import RocproxyError
from rocproxy.runner.simulator import Simulator
from rocproxy.runner.tool_order import listed_in, tool_list, without

# The loader splits LD_PRELOAD at spaces and colons and expands `$`, with no way to escape them.
# The runtime reads quotes and backslashes in HSA_TOOLS_LIB.
_NOT_LISTABLE = re.compile(r"""[\s:$"\\]""")

_ALLOW_PRELOAD = "verify_asan_link_order=0:"

_ALLOW_TOOLS = {"HSA_TOOLS_ROCPROFILER_V1_TOOLS": "1"}
_SHIM_SETTINGS = {**_ALLOW_TOOLS, "DEBUG_CLR_DIRECT_DOORBELL": "0"}

_WHY_SET = {
    "HSA_TOOLS_ROCPROFILER_V1_TOOLS": "Otherwise a runtime that finds a profiler skips rocproxy.",
    "DEBUG_CLR_DIRECT_DOORBELL": "Otherwise HIP sends packets past the runtime, and past rocproxy.",
}
_WHY_OURS_IS_SET = "rocproxy sets this variable from its options."

# The shim's children/inheritance.h describes these.
_GIVEN = "ROCPROXY_GIVEN_"
_LAUNCH = "ROCPROXY_LAUNCH"


def inherited_environment() -> dict[str, str]:
    """Return the variables that this process was given.

    `os.environ` is not quite that: under the C locale, Python adds LC_CTYPE as it starts.
    """
    variables = _variables_at_exec()
    # Take back what the shim of an enclosing rocproxy added on the way.
    for marker in [name for name in variables if name.startswith(_GIVEN)]:
        name = marker.removeprefix(_GIVEN)
        if entry := variables.pop(marker):
            variables[name] = entry.partition("=")[2]
        else:
            variables.pop(name, None)
    return variables


def _variables_at_exec() -> dict[str, str]:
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
    if simulator_settings(env) is None:  # Else an enclosing rocproxy set them, and not the user.
        _warn_of_changes(env, simulator.environment())
    variables = {**env, **simulator.environment(), **_preloading(env, library)}
    if simulator.eager:
        _warn_of_changes(env, _ALLOW_TOOLS)
        # The first tool is the nearest to the runtime, so it sees what the others send too.
        others = without(env.get("HSA_TOOLS_LIB", ""), library)
        variables |= {**_ALLOW_TOOLS, "HSA_TOOLS_LIB": f"{library} {others}".rstrip()}
    return variables


def with_shim(env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` with the shim loaded after the user's own libraries and tools."""
    library = _listable(native.library("shim"))
    _warn_of_changes(env, _SHIM_SETTINGS)
    return {
        **env,
        **_SHIM_SETTINGS,
        **_preloading(env, library),
        "HSA_TOOLS_LIB": tool_list(env, library),
    }


def with_launch(env: Mapping[str, str], launch: str, settings: Mapping[str, str]) -> dict[str, str]:
    """Return `env` with the shim's `settings`, and with what it needs to follow children.

    `launch` tells the shim how to reach this launcher. It is also told of every enclosing one.
    """
    variables = {
        **settings,
        "ROCPROXY_LIBRARIES": ":".join(own_libraries(env)),
        "ROCPROXY_TOOLS": ":".join(own_libraries(env, "HSA_TOOLS_LIB")),
    }
    if _LAUNCH not in env:  # Else an enclosing rocproxy set them, and not the user.
        _warn_of_changes(env, variables)
    ours = _variables_at_exec()
    further_out = (ours.get(f"ROCPROXY_OUTER_{depth}") for depth in count(1))
    enclosing = [ours[_LAUNCH], *takewhile(bool, further_out)] if _LAUNCH in ours else []
    outer = {f"ROCPROXY_OUTER_{depth}": str(one) for depth, one in enumerate(enclosing, 1)}
    return {**env, **variables, **outer, _LAUNCH: launch}


def own_libraries(env: Mapping[str, str], variable: str = "LD_PRELOAD") -> list[str]:
    """Return rocproxy's libraries among those that a variable lists."""
    listed = listed_in(env.get(variable, ""))
    return [path for path in listed if Path(path).name.startswith("librocproxy_")]


def _warn_of_changes(env: Mapping[str, str], ours: Mapping[str, str]) -> None:
    for name, value in ours.items():
        if env.get(name, value) != value:
            why = _WHY_SET.get(name, _WHY_OURS_IS_SET)
            message = f"The program gets {name}={value!r} in place of your {env[name]!r}. {why}"
            warnings.warn(message, stacklevel=2)


def simulator_settings(env: Mapping[str, str]) -> dict[str, object] | None:
    """Describe the simulated GPU that a program gets from `env`, or return None if it gets none.

    The environment decides, because an enclosing `rocproxy sim` simulates as much as `--sim` does.
    """
    if "librocproxy_sim.so" not in env.get("LD_PRELOAD", ""):
        return None
    default = Simulator()
    gpus, kernel_ns = env.get("ROCPROXY_SIM_GPUS", ""), env.get("ROCPROXY_SIM_KERNEL_NS", "")
    numbers, switches = ("harsh", "fault_at", "cus", "memory"), ("eager", "compute")
    texts = {name: env.get(f"ROCPROXY_SIM_{name.upper()}", "") for name in (*numbers, *switches)}
    given = {name: int(texts[name]) for name in numbers if texts[name].isdecimal()}
    return {
        "arch": env.get("ROCPROXY_SIM_ARCH") or default.arch,
        "gpus": int(gpus) if gpus.isdecimal() else default.gpus,
        "kernel_us": int(kernel_ns) / 1000 if kernel_ns.isdecimal() else default.kernel_us,
        **{name: number for name, number in given.items() if number != getattr(default, name)},
        **{name: True for name in switches if texts[name] == "1"},
    }


def preloads_rocjitsu(env: Mapping[str, str]) -> bool:
    """Say whether a program gets its GPU from AMD's emulator, by either name of its library."""
    names = (Path(path).name for path in listed_in(env.get("LD_PRELOAD", "")))
    return any(name.startswith(("librocjitsu.so", "librocjitsu_kmd.so")) for name in names)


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
    others = without(libraries, library)
    return f"{others}{separator}{library}" if others else str(library)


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
