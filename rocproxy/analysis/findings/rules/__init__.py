"""The rules. To add one, define a `Rule` in a module here and put it in the list."""

from rocproxy.analysis.findings.rules import (
    barriers,
    idle,
    odd_rank,
    one_queue,
    pace,
    shmem,
    steps,
    tiny_copies,
)

RULES = (
    barriers.SYNC_AFTER_EACH_LAUNCH,
    barriers.SYSTEM_FENCES,
    barriers.BARRIER_RUNS,
    tiny_copies.TINY_COPIES,
    pace.FULL_QUEUE,
    pace.LAUNCH_BOUND,
    steps.GRAPH_CANDIDATE,
    one_queue.SERIALISED,
    odd_rank.ODD_RANK,
    idle.IDLE_TIME,
    *shmem.RULES,
)
