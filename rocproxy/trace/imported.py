"""What sets an imported trace apart from a recorded one. docs/formats.md describes it.

This module runs before the traced program starts, so it uses the standard library only.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from rocproxy.trace.masking import mask_text

LACKS = {
    "barriers": "barrier packets",  # every row of `packets` is a dispatch
    "headers": "fences",  # header, barrier, acquire and release are null
    "signals": "signals",  # the signals, kernel_object and kernarg are null
    "names": "kernel names",  # kernel, symbol and origin are null
    "symbols": "mangled names",  # symbol is null
    "lds": "the LDS of each launch",
    "grids": "the grid of each launch",  # it and the workgroup are null in some rows or all
    "scratch": "the scratch of each launch",  # null in some rows or all
    "queues": "the GPU's queues",  # each stream stands for one
    "threads": "threads",  # tid is null
    "submit_times": "submit times",  # `time` is stored as a copy of `start`, and read as null
    "some_submit_times": "some submit times",  # likewise, in the rows where the two are equal
    "some_packets": "some packets",  # so a gap between two rows need not be idle time
    "calls": "HIP calls",  # the table is empty, and `call` is null
    "call_arguments": "the arguments of calls",  # `handle` is null, and most sizes
    "call_results": "the results of calls",
    "call_ends": "the ends of some calls",  # so a call with no `end` may well have returned
    "calls_of_copies": "the calls of some copies",  # so copies are counted by their pieces
    "host_memory": "the kind of host memory",  # and so `blocking` of an asynchronous copy
    "streams": "streams",
    "gpu_times": "GPU times",
    "depth": "queue depth",  # null in some rows or all
    "doorbells": "doorbells",
    "queue_state": "queue indices",  # `index` only counts rows, and nothing says what was consumed
    "copies": "copies",  # the table is empty, whatever the program did
    "copy_sizes": "copy sizes",  # bytes is null in some rows or all
    "copy_directions": "copy directions",  # null in some rows or all
    "ranks": "ranks",  # there are several processes, and nothing tells which rank each is
    "ranges": "ROCTx ranges",  # the table is empty, whatever the program did
    "shmem": "rocSHMEM commands",  # likewise
    "bytes": "raw packets",
    "exit_status": "the exit status",
}
"""The names that `Trace.lacks` can hold, and what a message calls each."""

ALWAYS_LACKING = frozenset({"doorbells", "queue_state", "shmem", "bytes", "exit_status"})


@dataclass(frozen=True)
class Flaw:
    """A sign that the source is not whole. It becomes one of `Trace.problems`."""

    cause: str
    count: int
    message: str

    def __post_init__(self) -> None:
        # It can quote a line of a log, or the command of a process.
        object.__setattr__(self, "message", mask_text(self.message))


@dataclass(frozen=True)
class Origin:
    """Where an imported trace comes from, and what that source cannot tell."""

    source: str
    files: list[str]
    lacks: list[str]
    notes: list[str] = field(default_factory=list)  # sentences
    flaws: list[Flaw] = field(default_factory=list)

    @property
    def caveat(self) -> str:
        """What every report on an imported trace says, after the word "Imported"."""
        return (
            f"from {self.source}. Complete means only that its files were read in full and show "
            "no gap, not that they hold all that the program sent."
        )

    @property
    def lacking(self) -> str:
        """The sentence that names what the source cannot tell."""
        return f"It lacks {in_words(self.lacks)}."

    def remark(self, subject: str) -> str:
        """Return the caveat and the notes, in sentences about `subject`."""
        return " ".join([f"{subject} is imported {self.caveat}", *self.notes])


def in_words(lacks: Collection[str]) -> str:
    """Return some names of LACKS as "fences, signals and copy sizes"."""
    words = [text for name, text in LACKS.items() if name in lacks]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"
