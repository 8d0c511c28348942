"""The rank that a job's launcher gave a process."""

from collections.abc import Mapping

# (rank, world size), innermost launcher first. SLURM_NTASKS would be wrong for the size: it is
# also set in a batch script, which runs once.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_IDENTITIES = ("TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID")

JOB_VARIABLES = tuple(sorted({*_IDENTITIES, *(name for pair in _LAUNCHERS for name in pair)}))


def rank_and_size(variables: Mapping[str, str]) -> tuple[int | None, int | None]:
    """Return the rank and world size from the innermost launcher, with None for what is unknown."""
    for rank_name, size_name in _LAUNCHERS:
        rank = _number(variables.get(rank_name, ""))
        if rank is not None:
            return rank, _number(variables.get(size_name, ""))
    return None, None


def _number(text: str) -> int | None:
    # Nine digits fit the column; a name as common as RANK can hold anything.
    return int(text) if text.isdecimal() and len(text) <= 9 else None
