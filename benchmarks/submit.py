"""Time added to a packet by rocproxy, recording, and by ROCr's intercept queue, not recording."""

import argparse

from contenders import HERE, TRACED, UNTRACED, build, installed_runtimes, intercept_queue, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=601, help="bursts of 2,048 packets each")
    samples = parser.parse_args().samples
    program = build(HERE / "programs" / "submit.cpp")
    contenders = {"untraced": UNTRACED, "intercept": intercept_queue(), "rocproxy": TRACED}

    print("ROCm  untraced ns  intercept adds  rocproxy adds  ratio")
    for runtime in installed_runtimes():
        plain, peer, ours = medians([program], contenders, runtime, samples).values()
        peer, ours = peer - plain, ours - plain
        print(f"{runtime.name:4}  {plain:11.1f}  {peer:14.1f}  {ours:13.1f}  {ours / peer:5.2f}")


if __name__ == "__main__":
    main()
