"""Plans the patches that `--shmem-api` needs."""
