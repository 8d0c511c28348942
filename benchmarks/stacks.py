"""Time added to a repeated HIP launch by --stacks, and by two other unwinders at the same place.

The ratio is to libunwind's unw_backtrace(), which caches frames for each thread. Most programs use
glibc's backtrace(), which does not. Neither stores its stacks, while --stacks does.

The second table is for a launch from Python, under 50 frames of different functions.
"""

import argparse
from pathlib import Path

from contenders import HERE, TRACED, UNTRACED, Contender, build, installed_runtimes, medians
from support.pythons import installed_pythons
from support.runtimes import Runtime

STACKS = Contender(flags=["--stacks"])


def python_stack_cost(python: Path, runtime: Runtime, samples: int) -> tuple[float, float]:
    """Return the nanoseconds of a traced launch under 50 Python frames, and what --stacks adds."""
    command = [python, HERE / "programs" / "python_launch.py", build("kernels"), 50]
    times = medians(command, {"traced": TRACED, "stacks": STACKS}, runtime, samples)
    return times["traced"], times["stacks"] - times["traced"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=201, help="bursts of 256 launches each")
    samples = parser.parse_args().samples
    program = build(HERE / "programs" / "launch.hip")
    shim = HERE.parent / "hooks" / "shim"
    tool = build(HERE / "programs" / "backtrace.cpp", "-shared", "-fPIC", f"-I{shim}")
    contenders = {
        "untraced": UNTRACED,
        "backtrace": Contender(variables={"HSA_TOOLS_LIB": str(tool)}),
        "libunwind": Contender(variables={"HSA_TOOLS_LIB": str(tool), "USE_LIBUNWIND": "1"}),
        "traced": TRACED,
        "stacks": STACKS,
    }

    print("ROCm  own frames  untraced ns  backtrace adds  libunwind adds  --stacks adds  ratio")
    for runtime in installed_runtimes():
        for frames in (1, 100):
            times = medians([program, frames], contenders, runtime, samples)
            plain = times["untraced"]
            glibc, libunwind = times["backtrace"] - plain, times["libunwind"] - plain
            ours = times["stacks"] - times["traced"]
            added = f"{glibc:14.0f}  {libunwind:14.0f}  {ours:13.0f}  {ours / libunwind:5.2f}"
            print(f"{runtime.name:4}  {frames:10}  {plain:11.0f}  {added}")

    print("\nPython  traced ns  --stacks adds")
    for name, python in installed_pythons().items():
        traced, ours = python_stack_cost(python, installed_runtimes()[-1], samples)
        print(f"{name:6}  {traced:9.0f}  {ours:13.0f}")


if __name__ == "__main__":
    main()
