"""The target whose kernels the simulator can run, and whether a program is built for it."""

import mmap
import re
import warnings
from contextlib import suppress
from pathlib import Path

COMPUTING_ARCHITECTURE = "gfx90a"
"""The target whose instructions the simulator can run."""
HOW_TO_BUILD = (
    f"Build the program for {COMPUTING_ARCHITECTURE}, with "
    f"`hipcc --offload-arch={COMPUTING_ARCHITECTURE}` or CMake's "
    f"`-DCMAKE_HIP_ARCHITECTURES={COMPUTING_ARCHITECTURE}`"
)

# Clang's bundle of code objects starts with this word and a table of their targets.
_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
_TABLE_BYTES = 4096
_TARGET = rb"-amd-amdhsa-+(gfx[0-9a-z-]+(?::(?:xnack|sramecc)[+-])*|amdgcnspirv)"


def warn_of_other_targets(program: Path) -> None:
    """Warn if a program has GPU code, but none that the simulator can run."""
    targets = _targets_of(program)
    if targets and not any(map(_is_runnable, targets)):
        warnings.warn(
            f"The program has GPU code only for {', '.join(targets)}, and --sim-compute runs "
            f"only that for {COMPUTING_ARCHITECTURE}. {HOW_TO_BUILD}.",
            stacklevel=2,
        )


def _targets_of(program: Path) -> list[str]:
    """Return the targets of a program's first bundle. A compressed bundle shows none."""
    with suppress(OSError, ValueError):  # An empty file cannot be mapped.
        if program.is_file():
            with program.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as m:
                if (start := m.find(_BUNDLE)) >= 0:
                    found = re.findall(_TARGET, m[start : start + _TABLE_BYTES])
                    return sorted({target.decode() for target in found})
    return []


def _is_runnable(target: str) -> bool:
    name, *features = target.split(":")
    # The runtime compiles SPIR-V for whatever GPU it finds. XNACK is off on the simulator.
    return name in (COMPUTING_ARCHITECTURE, "amdgcnspirv") and "xnack+" not in features
