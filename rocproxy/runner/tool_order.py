"""The shim's place among the other tools that the HSA runtime loads."""

import re
from collections.abc import Mapping
from pathlib import Path


def listed_in(libraries: str) -> list[str]:
    """Return the paths in a list of libraries, such as LD_PRELOAD."""
    return [path for path in libraries.replace(":", " ").split(" ") if path]


def without(libraries: str, library: Path, separators: str = " :") -> str:
    """Return a list of libraries without any copy of `library`."""
    if library.name in libraries:  # Compiling the pattern would delay every start.
        any_copy = rf"(^|[{separators}])[^{separators}]*/{re.escape(library.name)}"
        libraries = re.sub(rf"{any_copy}(?=$|[{separators}])", "", libraries)
    return libraries.strip(separators)


def tool_list(env: Mapping[str, str], shim: Path) -> str:
    """Return the value of HSA_TOOLS_LIB that loads `shim` together with the tools of `env`.

    If there may be others, a small library stands in for the shim at both ends of the list.
    hooks/shim/order/order.cpp says why.
    """
    others = without(env.get("HSA_TOOLS_LIB", ""), shim, separators=" ")
    libraries = listed_in(f"{others} {env.get('LD_PRELOAD', '')}")
    if all(Path(library).name.startswith("librocproxy_") for library in libraries):
        entries = [others, str(shim)]
    else:
        order = str(shim.parent / "order" / shim.name)
        entries = [order, others, order]
    return " ".join(entry for entry in entries if entry)
