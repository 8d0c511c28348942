"""What changed between two traces, or between the ranks of one. See docs/diff.md."""

from rocproxy.analysis.diff.comparison import Diff, compare, compare_ranks

__all__ = ["Diff", "compare", "compare_ranks"]
