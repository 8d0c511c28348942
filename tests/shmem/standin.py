"""Builds the rocSHMEM stand-in of examples/shmem_standin, and runs its scenes under Open MPI.

    run = standin.trace(machine, "commands", "flood=1000", pes=4, layout="v2_mpich")
    run.trace, run.sent

The scenes are in tests/programs/shmem_scenes.hip. `env=BYPASS` picks the backend without rings.
"""

import json
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd
from support.launch import run_process
from support.programs import build

KNOWN_LAYOUTS = ("v2_openmpi", "v2_mpich", "v3", "v3_scatter")
# It can also be built as no release is: "v3_moved" is 3.x's class with other offsets, and "unknown"
# a class of 25 virtual functions.
RINGS = {"ROCSHMEM_BACKEND": "ro"}  # which the halo exchange must be asked for
BYPASS = {"ROCSHMEM_BACKEND": "ipc"}
MPIRUN = (
    "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 "
    "--mca btl self,vader --mca osc sm,rdma --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1"
)


@cache
def mpi_flags():
    flags = run_process(["mpicc.openmpi", "-show"]).stdout.split()
    return [flag for flag in flags if flag.startswith(("-I", "-L", "-l"))]


def library(layout="v3", *flags):
    """Return the stand-in as an object file, and what else a program must be linked with."""
    choice = f"-DSTANDIN_LAYOUT={layout.upper()}"
    compiled = build("shmem_library", "-c", "-g0", choice, *mpi_flags(), *flags)
    return [compiled, *mpi_flags(), "-lamdhip64"]


def scenes_object():
    """Return the scenes as an object file, which serves every layout."""
    return build("shmem_scenes", "-c", "-fPIC", "-gline-tables-only")


def driver(layout="v3", *, stripped=False, flags=()):
    """Return the program that plays scenes, with the stand-in, compiled with `flags`, inside."""
    return build("shmem_driver", scenes_object(), *library(layout, *flags), *["-s"] * stripped)


def mpirun(pes=2):
    """Return the start of a command line that runs a program on `pes` ranks of this host."""
    return [*MPIRUN.split(), "-np", str(pes)]


def command(*scenes, pes=2, **variant):
    """Return the command line that plays scenes. `variant` is for `driver`."""
    return [*mpirun(pes), str(driver(**variant)), *scenes]


def trace(machine, *scenes, **options):
    """Play scenes, traced. The run's `sent` has a row for each command and host call, by PE.

    Takes `pes`, the keywords of `driver`, and those of the `run_traced` fixture.
    """
    return _play(machine.trace, machine.folder, scenes, **options)


def run(machine, *scenes, **options):
    """Play scenes as `trace` does, but untraced."""
    return _play(machine.run, machine.folder, scenes, **options)


def read_sent(folder):
    """Return what the PEs printed into the folder that SENT_FOLDER named."""
    lines = (line for path in sorted(folder.iterdir()) for line in path.read_text().splitlines())
    return pd.DataFrame(map(json.loads, lines)).convert_dtypes()


def _play(launch, parent, scenes, *, env=None, **options):
    ours = {name: options.pop(name) for name in {"pes", "layout", "stripped", "flags"} & {*options}}
    folder = Path(tempfile.mkdtemp(prefix="sent-", dir=parent))
    env = {"SENT_FOLDER": str(folder), **(env or {})}
    done = launch(*command(*scenes, **ours), env=env, compute=True, **options)
    done.sent = read_sent(folder)
    return done
