"""The variables that Slurm 22.05 and torchrun 2.13 were seen to set, and a container's MPICH."""


def srun(rank, size=4, step=0):
    return {
        "SLURM_JOB_ID": "4711",
        "SLURM_STEP_ID": str(step),
        "SLURM_PROCID": str(rank),
        "SLURM_NTASKS": str(size),
        "SLURM_STEP_NUM_TASKS": str(size),
    }


def torchrun(rank, size=4, local=4, agent="a"):
    folder = f"/tmp/torchelastic_{agent}{rank // local}/none_x/attempt_0"
    return {
        "RANK": str(rank),
        "WORLD_SIZE": str(size),
        "LOCAL_RANK": str(rank % local),
        "LOCAL_WORLD_SIZE": str(local),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_ERROR_FILE": f"{folder}/{rank % local}/error.json",
    }


def pmi(rank, size=4):
    return {"PMI_RANK": str(rank), "PMI_SIZE": str(size)}
