"""The rules. To add one, define a `Rule` in a module here and put it in the list."""

from rocproxy.analysis.findings.rules import (
    barriers,
    copies,
    host,
    idle,
    kernels,
    odd_rank,
    pace,
    shmem,
    steps,
    streams,
)

RULES = (
    host.HOST_STALLS,
    host.PAGEABLE_COPIES,
    host.ALLOCATIONS_IN_STEPS,
    barriers.SYNC_AFTER_EACH_LAUNCH,
    barriers.SYSTEM_FENCES,
    barriers.BARRIER_RUNS,
    copies.TINY_COPIES,
    copies.SPLIT_COPIES,
    kernels.SCRATCH_USE,
    kernels.SMALL_WORKGROUPS,
    kernels.LATE_CODE_LOAD,
    pace.FULL_QUEUE,
    pace.LAUNCH_BOUND,
    steps.GRAPH_CANDIDATE,
    streams.STREAMS_SHARE_QUEUE,
    streams.SERIALISED,
    odd_rank.ODD_RANK,
    idle.IDLE_TIME,
    *shmem.RULES,
)
