"""The shim's place among the other tools that the HSA runtime loads."""

import re
from collections.abc import Mapping
from pathlib import Path

_OURS = re.compile(r"(^| )[^ ]*/librocproxy_shim\.so(?=$| )")


def tool_list(env: Mapping[str, str], shim: Path) -> str:
    """Return the value of HSA_TOOLS_LIB that loads `shim` together with the tools of `env`.

    If there may be others, a small library stands in for the shim at both ends of the list.
    hooks/shim/order/order.cpp says why.
    """
    others = _OURS.sub("", env.get("HSA_TOOLS_LIB", "")).strip()
    libraries = re.findall(r"[^ :]+", f"{others} {env.get('LD_PRELOAD', '')}")
    if all(Path(library).name.startswith("librocproxy_") for library in libraries):
        entries = [others, str(shim)]
    else:
        order = str(shim.parent / "order" / shim.name)
        entries = [order, others, order]
    return " ".join(entry for entry in entries if entry)
