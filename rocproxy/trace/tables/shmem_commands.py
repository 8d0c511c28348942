"""The values of `shmem.command`, by what they do. Host calls use the same names where they can."""

ELEMENT_BYTES = 192
RING_SLOTS = 512

PUTS = ("put", "put_nbi", "p")
GETS = ("get", "get_nbi", "g")
ATOMICS = ("amo_fop", "amo_fcas")
ORDERING = ("fence", "quiet")
SYNCHRONIZING = ("barrier_all", "barrier", "sync", "sync_all")
REDUCTIONS = ("to_all", "team_to_all", "team_reduce", "team_reduce_scatter")
COLLECTIVES = (*SYNCHRONIZING, *REDUCTIONS, "broadcast", "team_broadcast", "alltoall", "fcollect")
WAITS = ("wait_until", "test")

# The GPU does not wait for these, so nothing tells when they are done.
NON_BLOCKING = ("put_nbi", "get_nbi")

# An element of an unknown layout, or with an unknown command number.
UNKNOWN = "unknown"
