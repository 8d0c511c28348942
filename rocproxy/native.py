"""Where the native libraries are installed."""

from importlib.resources import files
from pathlib import Path
from typing import Literal

from rocproxy.errors import RocproxyError


def library(name: Literal["shim", "sim"]) -> Path:
    """Return the absolute path of one of rocproxy's preloaded libraries."""
    # An editable install keeps them apart from the source, so __file__ does not find them.
    found = files("rocproxy") / "lib" / f"librocproxy_{name}.so"
    if not found.is_file():
        raise RocproxyError(
            f"librocproxy_{name}.so is missing from this installation. Reinstall rocproxy with "
            "pip; a source folder alone does not hold the native libraries."
        )
    return Path(str(found)).absolute()
