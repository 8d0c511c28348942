"""Time added to a repeated HIP launch by --stacks, and by two other unwinders at the same place.

The ratio is to libunwind's unw_backtrace(), which caches frames for each thread. Most programs use
glibc's backtrace(), which does not. Neither stores its stacks, while --stacks does.
"""

import argparse

from contenders import HERE, TRACED, UNTRACED, Contender, build, installed_runtimes, medians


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
        "stacks": Contender(flags=["--stacks"]),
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


if __name__ == "__main__":
    main()
