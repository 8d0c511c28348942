"""Counts `kernels` for the rules: which runtime loaded its own, and what was loaded late."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocproxy.analysis.findings.finding import Spot
from rocproxy.trace.compute.columns import Columns

# HIP and OpenCL share their runtime. It builds this kernel only for OpenCL.
_OPENCL_KERNEL = "__amd_rocclr_scheduler"


@dataclass(frozen=True)
class LoadedKernels:
    """What one process loaded."""

    is_opencl: bool = False
    late: int = 0
    """The program's kernels that were loaded once its steps were under way."""
    first_late: Spot | None = None

    def __add__(self, later: "LoadedKernels") -> "LoadedKernels":
        return LoadedKernels(
            self.is_opencl or later.is_opencl,
            self.late + later.late,
            self.first_late or later.first_late,
        )


@dataclass(frozen=True)
class KernelSurvey:
    """The Aggregate of `kernels`."""

    windows: dict[int | None, tuple[int, int]]
    """For each process, the span of time in which a load is late."""
    columns: Sequence[str] = ("process", "name", "origin", "loaded")

    def empty(self) -> dict[int | None, LoadedKernels]:
        """Return the state of no rows."""
        return {}

    def of_part(self, part: Columns) -> dict[int | None, LoadedKernels]:
        """Return the state of one part."""
        if not len(part):
            return {}
        names, times = part.texts("name"), part.numbers("loaded")
        first, last = self.windows.get(part.process, (0, 0))
        late = np.flatnonzero((times > first) & (times < last) & part.texts("origin").among("user"))
        spot = None
        if len(late):
            time = int(times[late[0]])
            spot = Spot(start=time, end=time, kernel=names.at(late[0]))
        return {part.process: LoadedKernels(_OPENCL_KERNEL in names.names, len(late), spot)}

    def merge(
        self, earlier: dict[int | None, LoadedKernels], later: dict[int | None, LoadedKernels]
    ) -> dict[int | None, LoadedKernels]:
        """Join the states of adjacent runs of parts."""
        for process, kernels in later.items():
            earlier[process] = earlier.get(process, LoadedKernels()) + kernels
        return earlier
