"""Time of a ROCTx push and pop under rocproxy, and of keeping the same range in a std::vector."""

import argparse

from contenders import HERE, TRACED, UNTRACED, build, installed_runtimes, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=601, help="bursts of 2,048 ranges each")
    samples = parser.parse_args().samples
    program = build(HERE / "programs" / "markers.cpp")
    contenders = {"vector": UNTRACED, "rocproxy": TRACED}

    print("names   vector ns  rocproxy ns  ratio")
    for names in ("same", "unique"):
        runtime = installed_runtimes()[0]
        peer, ours = medians([program, names], contenders, runtime, samples).values()
        print(f"{names:6}  {peer:9.1f}  {ours:11.1f}  {ours / peer:5.2f}")


if __name__ == "__main__":
    main()
