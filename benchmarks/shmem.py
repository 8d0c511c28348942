"""What the tap adds to each rocSHMEM element, and to a program that has no rocSHMEM."""

import argparse
import subprocess

from contenders import HERE, TRACED, UNTRACED, Contender, build, installed_runtimes, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=301, help="bursts of 2,048 elements each")
    samples = parser.parse_args().samples
    on_the_standin(samples)
    print()
    without_rocshmem(samples)


def on_the_standin(samples: int) -> None:
    mpi = subprocess.check_output(["mpicc.openmpi", "-show"], text=True).split()[1:]
    program = build(HERE / "programs" / "shmem.cpp", "-fno-access-control", *mpi, "-lamdhip64")
    contenders = {"untapped": UNTRACED, "rocproxy": TRACED}
    print("rest ms  step    untapped ns  added ns  ratio")
    # Without a rest between bursts the collector falls behind, and the program pays for new pages.
    for rest_ms in (10, 0):
        for step in ("pickup", "submit"):
            command = [program, step, rest_ms * 1000]
            peer, ours = medians(command, contenders, installed_runtimes()[0], samples).values()
            print(f"{rest_ms:7}  {step}  {peer:11.1f}  {ours - peer:8.1f}  {ours / peer:5.2f}")


def without_rocshmem(samples: int) -> None:
    """Allocation is the one call in which the tap looks at a program that it has not recognised."""
    contenders = {"--no-shmem": Contender(["--no-shmem"]), "default": TRACED}
    print("without rocSHMEM  --no-shmem ns  default ns  ratio")
    for work, source in (("launch", "launch.hip"), ("allocation", "allocate.hip")):
        program = build(HERE / "programs" / source)
        peer, ours = medians([program, 1], contenders, installed_runtimes()[0], samples).values()
        print(f"{work:16}  {peer:13.0f}  {ours:10.0f}  {ours / peer:5.2f}")


if __name__ == "__main__":
    main()
