"""Where the native libraries and the header for plugins are installed."""

import sys
from pathlib import Path
from typing import Literal

from rocproxy.errors import RocproxyError


def library(name: Literal["shim", "sim"]) -> Path:
    """Return the absolute path of one of rocproxy's preloaded libraries."""
    return _installed("lib", f"librocproxy_{name}.so")


def include_dir() -> Path:
    """Return the folder to give a compiler with -I, so that it finds <rocproxy/plugin.h>."""
    return _installed("include", "rocproxy", "plugin.h").parents[1]


def _installed(*names: str) -> Path:
    # An editable install keeps them apart from the source, so __file__ does not find them.
    for folder in sys.modules["rocproxy"].__path__:
        if (found := Path(folder, *names)).is_file():
            return found.absolute()
    raise RocproxyError(
        f"{names[-1]} is missing from this installation. Reinstall rocproxy with "
        "pip; a source folder alone does not hold the native libraries."
    )
