"""Turns rocSHMEM's records into rows of `shmem`."""
