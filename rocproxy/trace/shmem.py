"""What `Trace` has for rocSHMEM beyond the table as it is stored."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.compute.frames import to_sorted_frame
from rocproxy.trace.shmem_kernels import KernelTies
from rocproxy.trace.stored import StoredTrace
from rocproxy.trace.tables.shmem import TABLE
from rocproxy.trace.tables.shmem_commands import ELEMENT_BYTES


class ShmemMembers(StoredTrace):
    """The members of `Trace` that only rocSHMEM needs."""

    @cached_property
    def shmem(self) -> pd.DataFrame:
        """One row per rocSHMEM command or host call, by process and time."""
        rows = to_sorted_frame(self._read("shmem"), "shmem")
        return rows.join(self.kernel_ties.columns(rows))

    @cached_property
    def kernel_ties(self) -> KernelTies:
        """Finds the kernel of each row of `shmem`, as far as GPU times tell it."""
        wanted = self.timed and self.count("shmem")
        return KernelTies(self.parts("packets") if wanted else (), self.scheduler)

    def shmem_elements(self) -> NDArray[np.uint8]:
        """Return the raw queue elements: [n, 192], aligned with `shmem`. A host call has zeros."""
        table = self._read("shmem", [*TABLE.order, "element"])
        table = table.sort_by([(column, "ascending") for column in TABLE.order])
        empty = bytes(ELEMENT_BYTES)
        raw = b"".join(element or empty for element in table["element"].to_pylist())
        return np.frombuffer(raw, np.uint8).reshape(-1, ELEMENT_BYTES)
