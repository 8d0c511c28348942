"""What each table of a trace holds, with a module for each."""

from importlib import import_module

from rocproxy.trace.tables import processes
from rocproxy.trace.tables.table import Table

# Each of these modules defines a `TABLE`.
_MODULES = (
    "packets",
    "queues",
    "kernels",
    "copies",
    "stacks",
    "changes",
    "ranges",
    "shmem",
    "calls",
    "counters",
    "peer_accesses",
)
_COUNTED: list[Table] = [import_module(f"{__name__}.{name}").TABLE for name in _MODULES]

TABLES = {table.name: table for table in (*_COUNTED, processes.define(_COUNTED))}
"""Every table, by name. There is no other list of them."""
