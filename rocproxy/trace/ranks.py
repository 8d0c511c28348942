"""What a job's launcher tells a process: its rank, and which job it belongs to."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Launcher(NamedTuple):
    """The names of one launcher's variables."""

    name: str
    rank: str
    size: str
    local_size: str
    identity: tuple[str, ...]  # Equal in all ranks of a job, on every host.


# Innermost first. SLURM_NTASKS would be wrong for the size: it is also set in a batch script,
# which runs once. A step does not identify an MPI job: mpirun's own host may be outside it.
_LAUNCHERS = (
    _Launcher("torchrun", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", ("TORCHELASTIC_RUN_ID",)),
    _Launcher(
        "ompi",
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        # Open MPI 4's namespace is a 16-bit hash of host and pid. The second is a random key.
        ("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"),
    ),
    _Launcher("pmix", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", "", ("PMIX_NAMESPACE",)),
    _Launcher("pmi", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", ("PMI_JOBID", "FLUX_JOB_ID")),
    _Launcher("slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", ("SLURM_STEP_ID",)),
)

# What a trace keeps of each process. Open MPI's key stays out, because traces get shared.
JOB_VARIABLES = tuple(
    sorted(
        {name for one in _LAUNCHERS for name in (one.rank, one.size, one.local_size) if name}
        | {one.identity[0] for one in _LAUNCHERS}
        | {"SLURM_JOB_ID", "SLURM_STEP_NUM_NODES"}
    )
)


class Job(NamedTuple):
    """One rank's view of a job with several ranks."""

    name: str  # The same in all ranks, and fit to name a folder.
    rank: int
    size: int | None
    repeats: bool  # The launcher has no identity of its own, so a second run gets this name too.
    agent: str = ""  # Differs from run to run, but only `neighbours` share it.
    neighbours: range = range(0)
    is_bare: bool = False  # Only RANK and WORLD_SIZE say that it is a job.

    def running(self, command: Sequence[str]) -> "Job":
        """Return the job of a rank that runs `command`.

        Any script can set RANK, so such ranks are one job only if they run the same command.
        Numbers in its arguments do not count, because ranks are often told their own.
        """
        if not self.is_bare:
            return self
        words = [Path(command[0]).name]
        for word in command[1:]:
            words.append(word if word.endswith((".py", ".sh")) else re.sub("[0-9]+", "0", word))
        shape = ascii(words)
        return self._replace(name=f"{self.name}{zlib.crc32(shape.encode()):08x}")


def rank_and_size(variables: Mapping[str, str]) -> tuple[int | None, int | None]:
    """Return the rank and world size from the innermost launcher, with None for what is unknown."""
    for launcher in _launchers(variables):
        return _number(variables, launcher.rank), _number(variables, launcher.size)
    return None, None


def spans_hosts(variables: Mapping[str, str]) -> bool:
    """Say whether the innermost launcher reports that some of its ranks are on other hosts."""
    for launcher in _launchers(variables):
        if local := _number(variables, launcher.local_size):
            return local < (_number(variables, launcher.size) or 0)
    return (_number(variables, "SLURM_STEP_NUM_NODES") or 0) > 1


def find_job(variables: Mapping[str, str]) -> Job | None:
    """Return the job that this process is a rank of, or None if it runs alone."""
    rank, size = rank_and_size(variables)
    if rank is None or size == 1:
        return None
    launcher, identity = _identity(variables)
    if not identity and not size:
        return None  # A batch script, or a RANK that means something else.
    import hashlib  # Slow to load, and a program that runs alone would wait for it.

    allocation = _number(variables, "SLURM_JOB_ID")
    # Two torchruns without a run id cannot share a port at the same time.
    port = variables.get("MASTER_PORT") if launcher.rank == "RANK" else None
    digest = hashlib.sha256(ascii((identity, allocation, port, size)).encode()).hexdigest()
    agent, neighbours = _torchrun_agent(variables, rank)
    return Job(
        name="-".join(str(part) for part in (launcher.name, allocation, digest[:10]) if part),
        rank=rank,
        size=size,
        repeats=identity in ([], ["none"]),
        agent=agent,
        neighbours=neighbours,
        is_bare=launcher.rank == "RANK" and not identity and not port,
    )


def _launchers(variables: Mapping[str, str]) -> Iterator[_Launcher]:
    return (one for one in _LAUNCHERS if _number(variables, one.rank) is not None)


def _identity(variables: Mapping[str, str]) -> tuple[_Launcher, list[str]]:
    """Return the innermost identity. Scripts often copy an outer launcher's rank into RANK."""
    launchers = list(_launchers(variables))
    for launcher in launchers:
        identity = [variables[name] for name in launcher.identity if variables.get(name)]
        if launcher.rank == "PMI_RANK":
            identity = _hydra_identity() or identity
        if identity:
            return launcher, identity
    return launchers[0], []


def _hydra_identity() -> list[str]:
    """Return the address of MPICH's mpirun, from the command line of the proxy that started us."""
    pid = os.getppid()
    with suppress(OSError, ValueError, IndexError):  # A container hides the proxy.
        while pid:
            words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
            if words[0].endswith("pmi_proxy"):
                return [words[words.index(option) + 1] for option in ("--control-port", "--pgid")]
            pid = int(process_status(pid)[1])
    return []


def process_status(pid: int) -> list[bytes]:
    """Return the fields of /proc/PID/stat that follow the name: the state, the parent, ..."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def birth(pid: int) -> str | None:
    """Return when a live process started, which tells it from a later one with its pid."""
    try:
        status = process_status(pid)
    except OSError:
        return None
    return None if status[0] == b"Z" else status[19].decode()


def _torchrun_agent(variables: Mapping[str, str], rank: int) -> tuple[str, range]:
    """Return what marks one attempt of one host's torchrun, and the ranks that it started."""
    error_file = variables.get("TORCHELASTIC_ERROR_FILE")  # RANDOM/attempt_N/LOCAL_RANK/error.json
    if not error_file:
        return "", range(0)
    first = rank - (_number(variables, "LOCAL_RANK") or 0)
    last = first + (_number(variables, "LOCAL_WORLD_SIZE") or 0)
    return str(Path(error_file).parent.parent), range(first, last)


def _number(variables: Mapping[str, str], name: str) -> int | None:
    # Nine digits fit the column; a name as common as RANK can hold anything.
    text = variables.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= 9 else None
