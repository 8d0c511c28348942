"""The suites: their Debian packages, and where their programs are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.runtimes import NEWEST_TREE

from suites import rocrtst
from suites.programs import BackendOps, GoogleTest, piglit_tests
from suites.rocblas import RocblasTest, write_sample
from suites.running import Program
from suites.sampling import Sample

OUTPUT = Path("build/suites").absolute()
LIBRARIES = NEWEST_TREE / "usr/lib/x86_64-linux-gnu"
ROCM_TESTS = NEWEST_TREE / "usr/libexec/rocm"
# ggml looks for its backends in the current folder too.
GGML_BACKENDS = LIBRARIES / "ggml/backends0"


@dataclass(frozen=True)
class Suite:
    packages: tuple[str, ...]
    programs: Callable[[Sample], list[Program]]
    sample: int | None = None
    """How many cases run by default. None is all of them."""


def variables(*more_libraries: Path) -> dict[str, str]:
    """Return what a program needs to load the tree's libraries."""
    folders = ("", "blas", "lapack", "llama", "piglit/lib", *more_libraries)
    return {
        "LD_LIBRARY_PATH": ":".join(str(LIBRARIES / folder) for folder in folders),
        "OCL_ICD_VENDORS": str(NEWEST_TREE / "etc/OpenCL/vendors"),
        # Threads that spin would use up a case's CPU time.
        "OMP_WAIT_POLICY": "passive",
    }


def _google_tests(folder: Path) -> list[Program]:
    return [GoogleTest(path, variables(folder)) for path in sorted(folder.glob("test_*"))]


def _rocrtst(_: Sample) -> list[Program]:
    folder = OUTPUT / "rocrtst"
    path = rocrtst.unpack(folder)
    settings = variables(folder) | {"ROCRTST_KERNELS_PATH": str(path.parent)}
    # Some of its cases fork, and some leave the runtime in a state that the next cannot use.
    return [GoogleTest(path, settings, path.parent / "gfx90a", cases_per_process=1)]


def _rocblas(sample: Sample) -> list[Program]:
    every_case = NEWEST_TREE / "usr/share/librocblas5-tests/data/rocblas_gtest.data"
    chosen = OUTPUT / "rocblas.data"
    program = RocblasTest(
        ROCM_TESTS / "librocblas5-tests/rocblas-test",
        variables() | {"GTEST_LISTENER": "PASS_LINE_IN_LOG"},
        options=("--data", str(chosen)),
        quick_cases=write_sample(every_case, chosen, sample),
    )
    return [program]


def _backend_ops(_: Sample) -> list[Program]:
    path = NEWEST_TREE / "usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops"
    return [BackendOps(path, variables(), GGML_BACKENDS)]


SUITES = {
    "piglit": Suite(("piglit",), lambda _: piglit_tests(LIBRARIES / "piglit", variables())),
    "rocrand": Suite(
        ("librocrand1-tests",), lambda _: _google_tests(ROCM_TESTS / "librocrand1-tests")
    ),
    "rocrtst": Suite(("libhwloc15",), _rocrtst),
    "rocprim": Suite(
        ("librocprim-tests",), lambda _: _google_tests(ROCM_TESTS / "librocprim-tests"), 200
    ),
    "rocblas": Suite(("librocblas5-tests",), _rocblas, 300),
    "llama.cpp": Suite(("llama.cpp-tests", "libggml0-backend-hip"), _backend_ops, 500),
}
