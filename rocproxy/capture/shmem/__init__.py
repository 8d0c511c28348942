"""rocSHMEM: the rows of `shmem`, and the patches that `--shmem-api` needs."""
