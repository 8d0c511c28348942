"""What each table of a trace holds, with a module for each."""

from rocproxy.trace.tables import (
    changes,
    copies,
    kernels,
    packets,
    processes,
    queues,
    ranges,
    shmem,
    stacks,
)

_MODULES = (packets, queues, kernels, copies, stacks, changes, ranges, shmem, processes)

TABLES = {module.TABLE.name: module.TABLE for module in _MODULES}
"""Every table, by name. There is no other list of them."""
