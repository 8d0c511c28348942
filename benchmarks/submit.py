"""Time added to a packet by rocproxy, recording, and by ROCr's intercept queue, not recording."""

import argparse

from contenders import (
    HERE,
    TRACED,
    UNTRACED,
    Contender,
    build,
    installed_runtimes,
    intercept_queue,
    medians,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=601, help="bursts of 2,048 packets each")
    samples = parser.parse_args().samples
    program = build(HERE / "programs" / "submit.cpp")
    traced = {"rocproxy": TRACED, "rocproxy --timing": Contender(flags=["--timing"])}

    print("ROCm  tracer             untraced ns  intercept adds  tracer adds  ratio")
    for runtime in installed_runtimes():
        # One at a time: two collectors would leave no core for the program.
        for name, tracer in traced.items():
            contenders = {"untraced": UNTRACED, "intercept": intercept_queue(), name: tracer}
            plain, peer, ours = medians([program], contenders, runtime, samples).values()
            figures = f"{plain:11.1f}  {peer - plain:14.1f}  {ours - plain:11.1f}"
            print(f"{runtime.name:4}  {name:17}  {figures}  {(ours - plain) / (peer - plain):5.2f}")


if __name__ == "__main__":
    main()
