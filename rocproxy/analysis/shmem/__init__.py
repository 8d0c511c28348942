"""What rocSHMEM was asked to do, and what of it costs time. See docs/rocshmem.md."""

from rocproxy.analysis.shmem.summary import ShmemSummary, count_pes, summarize_shmem

__all__ = ["ShmemSummary", "count_pes", "summarize_shmem"]
