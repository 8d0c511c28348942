"""Time of a ROCTx push and pop under rocproxy, and of keeping the same range in a std::vector."""

import argparse

from contenders import HERE, TRACED, UNTRACED, build, installed_runtimes, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=601, help="bursts of 2,048 ranges each")
    samples = parser.parse_args().samples
    program = build(HERE / "programs" / "markers.cpp")
    contenders = {"vector": UNTRACED, "rocproxy": TRACED}

    print("names   rest ms  vector ns  rocproxy ns  ratio")
    runtime = installed_runtimes()[0]
    # Without a rest between bursts the collector falls behind, and the program pays for new pages.
    for names, rest_ms in (("same", 10), ("unique", 10), ("unique", 0)):
        command = [program, names, rest_ms * 1000]
        peer, ours = medians(command, contenders, runtime, samples).values()
        print(f"{names:6}  {rest_ms:7}  {peer:9.1f}  {ours:11.1f}  {ours / peer:5.2f}")


if __name__ == "__main__":
    main()
