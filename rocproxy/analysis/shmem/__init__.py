"""What rocSHMEM was asked to do, and what of it costs time. See docs/rocshmem.md."""

from rocproxy.analysis.shmem.summary import ShmemSummary, summarize_shmem
from rocproxy.analysis.shmem_counts import count_pes

__all__ = ["ShmemSummary", "count_pes", "summarize_shmem"]
