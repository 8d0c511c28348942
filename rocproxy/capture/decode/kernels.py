"""The kernels that a process loaded: their names and resources."""

import struct
from bisect import bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from rocproxy.capture.spool.events import Event
from rocproxy.trace.names import demangle, origin_of, transfer_of

_DESCRIPTOR_SUFFIX = ".kd"
# LDS, scratch and kernarg bytes; compute_pgm_rsrc3 and rsrc1; the kernel's properties.
_DESCRIPTOR = struct.Struct("<3I32x2I4xH6x")
_WAVE32 = 1 << 10
# These keep ordinary and accumulation registers in one file, split where rsrc3 says.
_UNIFIED_REGISTERS = ("gfx90a", "gfx94", "gfx95")

_epoch_of = attrgetter("epoch")


@dataclass(frozen=True, slots=True)
class LoadedKernel:
    """What a packet needs to know of its kernel."""

    epoch: int
    symbol: str
    name: str
    origin: str
    transfer: str | None


class Kernels:
    """Finds the kernel that an address stood for at some moment."""

    def __init__(self) -> None:
        self._at: defaultdict[int, list[LoadedKernel]] = defaultdict(list)
        self._code_objects: list[Event] = []

    def add_code_object(self, event: Event) -> None:
        """Take a CodeObject event, which comes before those of its kernels."""
        self._code_objects.append(event)

    def add(self, event: Event, arch: str | None) -> dict[str, Any]:
        """Take a Kernel event, and return its columns of the `kernels` table."""
        symbol = event.text.removesuffix(_DESCRIPTOR_SUFFIX)
        origin = origin_of(symbol)
        kernel = LoadedKernel(
            event["code_epoch"], symbol, demangle(symbol), origin, transfer_of(symbol)
        )
        insort(self._at[event["object"]], kernel, key=_epoch_of)
        row = {
            "kernel_object": event["object"],
            "symbol": symbol,
            "name": kernel.name,
            "origin": origin,
            "code_object": self._code_object_at(event["object"]),
        }
        # Without the suffix it is from a version 2 code object, which has another structure there.
        if event["has_descriptor"] and symbol != event.text:
            row |= resources(event["descriptor"], arch)
        return row

    def find(self, address: int, epoch: int) -> LoadedKernel | None:
        """Return the last kernel loaded at `address` up to `epoch`."""
        history = self._at.get(address, [])
        position = bisect_right(history, epoch, key=_epoch_of)
        return history[position - 1] if position else None

    def _code_object_at(self, address: int) -> str | None:
        for code in reversed(self._code_objects):
            if 0 <= address - code["base"] < code["bytes"]:
                return code.text or None
        return None


def resources(descriptor: bytes, arch: str | None) -> dict[str, int]:
    """Return what a kernel descriptor allocates. Registers come in blocks that vary by `arch`."""
    lds, scratch, kernarg_size, rsrc3, rsrc1, properties = _DESCRIPTOR.unpack(descriptor)
    wavefront = 32 if properties & _WAVE32 else 64
    found = {"lds": lds, "scratch": scratch, "kernarg_size": kernarg_size, "wavefront": wavefront}
    if arch is None:
        return found
    vector_blocks, scalar_blocks = (rsrc1 & 63) + 1, (rsrc1 >> 6 & 15) // 2 + 1
    if arch.startswith(_UNIFIED_REGISTERS):
        vgprs = ((rsrc3 & 63) + 1) * 4
        agprs = max(vector_blocks * 8 - vgprs, 0)
    else:
        vgprs = vector_blocks * (8 if wavefront == 32 else 4)
        agprs = vgprs if arch.startswith("gfx908") else 0  # two files, one size for both
    sgprs = 128 if arch.startswith("gfx1") else scalar_blocks * 16
    return found | {"vgprs": vgprs, "agprs": agprs, "sgprs": sgprs}
