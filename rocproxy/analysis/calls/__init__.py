"""What a program's HIP calls explain: its gaps, graphs, streams and memory. See docs/python.md."""

from rocproxy.analysis.calls.gaps import longest_gaps
from rocproxy.analysis.calls.memory import memory_changes, memory_use, never_freed
from rocproxy.analysis.calls.rccl import collective_use
from rocproxy.analysis.calls.selection import CallFilter, select_calls
from rocproxy.analysis.calls.streams import stream_use
from rocproxy.analysis.calls.unseen import unseen_packets
from rocproxy.analysis.calls.usage import api_times, graph_use

__all__ = [
    "CallFilter",
    "api_times",
    "collective_use",
    "graph_use",
    "longest_gaps",
    "memory_changes",
    "memory_use",
    "never_freed",
    "select_calls",
    "stream_use",
    "unseen_packets",
]
