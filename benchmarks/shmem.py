"""What the tap adds to each rocSHMEM element, pickup and submit together, on the stand-in."""

import argparse
import subprocess

from contenders import HERE, TRACED, UNTRACED, build, installed_runtimes, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=301, help="bursts of 2,048 elements each")
    samples = parser.parse_args().samples
    mpi = subprocess.check_output(["mpicc.openmpi", "-show"], text=True).split()[1:]
    program = build(HERE / "programs" / "shmem.cpp", "-fno-access-control", *mpi, "-lamdhip64")
    contenders = {"untapped": UNTRACED, "rocproxy": TRACED}

    print("rest ms  untapped ns  rocproxy ns  added ns  ratio")
    runtime = installed_runtimes()[0]
    # Without a rest between bursts the collector falls behind, and the program pays for new pages.
    for rest_ms in (20, 5, 0):
        peer, ours = medians([program, rest_ms * 1000], contenders, runtime, samples).values()
        print(f"{rest_ms:7}  {peer:11.1f}  {ours:11.1f}  {ours - peer:8.1f}  {ours / peer:5.2f}")


if __name__ == "__main__":
    main()
