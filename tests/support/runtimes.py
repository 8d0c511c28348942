"""The ROCm runtimes under test. scripts/setup and scripts/test-newest install them."""

import os
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rocproxy"
SYSTEM_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
CONDA_VERSIONS = ("6.1.0", "6.3.3")
NEWEST_TREE = CACHE / "debian-newest"

# A developer's own terminal, GPU settings and tools must not reach the programs under test.
FOREIGN_VARIABLES = (
    "COLUMNS",
    "LINES",
    "AMD_",
    "GPU_",
    "HIP_",
    "HSA_",
    "ROCP",
    "ROCR_",
    "LD_PRELOAD",
)


@dataclass(frozen=True)
class Runtime:
    """One installation of ROCr and HIP."""

    version: tuple[int, int]
    libraries: Path
    """The folder that holds libhsa-runtime64.so.1."""
    headers: Path
    """The folder that holds hsa/hsa.h."""

    @property
    def name(self):
        """The id in test names, markers and --runtime, such as "6.3"."""
        return "{}.{}".format(*self.version)

    @property
    def installed(self):
        # Programs are built once, with HIP 5. scripts/setup makes this link in newer runtimes,
        # which keep HIP 5's versioned symbols, as its last step.
        return (self.libraries / "libamdhip64.so.5").exists()

    def environment(self):
        """Return a whole environment in which programs load this runtime."""
        variables = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_VARIABLES)}
        if self.libraries != SYSTEM_LIBRARIES:
            variables["LD_LIBRARY_PATH"] = str(self.libraries)
        return variables


def conda_runtime(release):
    major, minor, _ = map(int, release.split("."))
    prefix = CACHE / f"rocm-{release}"
    return Runtime((major, minor), prefix / "lib", prefix / "include")


def newest_runtimes():
    """Debian's newest loads only under scripts/test-newest, which says what version it is."""
    if name := os.environ.get("ROCPROXY_TEST_NEWEST"):
        major, minor = map(int, name.split("."))
        libraries = NEWEST_TREE / SYSTEM_LIBRARIES.relative_to("/")
        return [Runtime((major, minor), libraries, NEWEST_TREE / "opt" / "include")]
    return []


SYSTEM = Runtime((5, 2), SYSTEM_LIBRARIES, Path("/usr/include"))
NEWEST = newest_runtimes()
RUNTIMES = (SYSTEM, *map(conda_runtime, CONDA_VERSIONS), *NEWEST)
