"""The words that both the reader and the writer of PyTorch's JSON use."""

from rocproxy.trace.tables.copies import DIRECTIONS

SCHEMA_VERSION = 1
STEP = "ProfilerStep"
COPY_KINDS = dict(zip(("HtoH", "HtoD", "DtoH", "DtoD"), DIRECTIONS, strict=True))
"""Each direction by its short name, in the order of `hipMemcpyKind`."""

OWN = "rocproxy"
"""The key under which an export describes itself."""
# An export adds these arguments, because `stream`, `grid` and `correlation` cannot hold the same.
OWN_STREAM, OWN_GRID, OWN_TIME = "hip stream", "grid work-items", "submitted"
QUEUE = "hsa_queue"
UNKNOWN_KERNEL = "unknown kernel"
