"""What the arguments mean that HIP logs with a call."""

import re
from bisect import bisect_right, insort
from functools import lru_cache
from math import prod
from typing import Any

from rocproxy.formats.import_.hip_functions import HipFunction

# The arguments in the order of the log, which is not always that of the function. Later ones may
# be absent, as the stream is in a copy that is not asynchronous. Sizes multiply.
_ROLES = {
    "(Ext)?LaunchKernel": "_ blocks workgroup _ _ stream",
    "LaunchCooperativeKernel": "_ blocks workgroup _ stream",
    "ModuleLaunch(Cooperative)?Kernel": f"_ {'blocks ' * 3}{'workgroup ' * 3}_ stream",
    "(Ext|Hcc)ModuleLaunchKernel": f"_ {'grid ' * 3}{'workgroup ' * 3}_ stream",
    "Graph(Launch|Upload)|EventRecord(WithFlags)?|FreeAsync": "handle stream",
    "Memcpy(Async|WithStream)?": "to from size way stream",
    "Memcpy[HD]to[HD](Async)?": "to from size stream",
    "MemcpyPeer(Async)?": "to _ from _ size stream",
    "MemcpyToSymbol(Async)?": "_ from size _ way stream",
    "MemcpyFromSymbol": "_ to size _ way",
    "MemcpyFromSymbolAsync": "to _ size _ way stream",
    "Memcpy2D(Async)?": "to _ from _ size size way stream",
    "Memcpy3DAsync": "_ stream",
    r"Memset(D\d+)?(Async)?": "to _ size stream",
    "Memset2D(Async)?": "to _ _ size size stream",
    "MemPrefetchAsync": "handle size _ stream",
    "StreamWaitEvent": "stream handle",
    r"Stream(Synchronize|Query|Destroy|AddCallback|\w+Value\d+|\w+Capture\w*)": "stream",
    "LaunchHostFunc": "stream",
    "Malloc(Managed|Host)?|ExtMallocWithFlags|Host(Malloc|Alloc)|MemAllocHost": "_ size",
    "MallocAsync": "_ size stream",
    "MallocFromPoolAsync": "_ size _ stream",
    "HostRegister|Mem(Map|Unmap)": "handle size",
    r"Event(Synchronize|Query|Destroy)|Free\w*|Host(Free|Unregister)|Graph\w*Destroy": "handle",
}
_ARGUMENT = re.compile(r"\{[^}]*\}|[^, ][^,]*")
_NUMBER = re.compile(r"(?:[a-z ]+:)?(0x[0-9a-f]{1,16}|[0-9]{1,18}|<null>)")
_WAY = re.compile("hipMemcpy(Host|Device)To(Host|Device)")
_ELEMENT_BITS = re.compile(r"MemsetD(\d+)")


def address(text: str) -> int | None:
    """Return a number or a handle, such as `stream:0x10`, or None if the text is neither."""
    if not (found := _NUMBER.fullmatch(text)):
        return None
    return 0 if found[1] == "<null>" else int(found[1], 16 if "x" in found[1] else 10)


@lru_cache(maxsize=1024)
def _roles(api: str) -> list[str]:
    fitting = (roles for names, roles in _ROLES.items() if re.fullmatch(f"hip({names})", api))
    return next(fitting, "").split()


def named(api: str, text: str) -> dict[str, Any]:
    """Return a call's arguments by their roles. Sizes are lists, and what is unclear is absent."""
    given: dict[str, Any] = {}
    for role, word in zip(_roles(api), _ARGUMENT.findall(text), strict=False):
        if role in ("blocks", "grid", "workgroup", "size"):
            given.setdefault(role, []).extend(map(address, word.strip("{}").split(",")))
        elif role == "way":
            given[role] = word
        elif role != "_" and (value := address(word)) is not None:
            given[role] = value
    return given


def launch_sizes(given: dict[str, Any]) -> dict[str, int]:
    """Return the columns `grid_x` to `workgroup_z`, or none if the arguments do not tell them."""
    groups, grid = given.get("workgroup", []), given.get("blocks") or given.get("grid", [])
    if len(groups) != 3 or len(grid) != 3 or None in (*groups, *grid):
        return {}
    sizes: dict[str, int] = {}
    for axis, count, group in zip("xyz", grid, groups, strict=True):
        items = count * group if "blocks" in given else count
        sizes |= {f"grid_{axis}": items, f"workgroup_{axis}": min(group, items)}
    return sizes if max(sizes.values()) < 1 << 32 else {}


class Memories:
    """The memory that a process holds, by which a copy's addresses tell its direction."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._blocks: dict[int, tuple[int, str]] = {}

    def add(self, api: str, start: int | None, size: int | None) -> None:
        """Note an allocation. Without its size, only its first byte is known."""
        if start:
            if start not in self._blocks:
                insort(self._starts, start)
            self._blocks[start] = start + (size or 1), _allocated_by(api)

    def remove(self, start: int | None) -> None:
        """Note that an allocation was freed."""
        if start and self._blocks.pop(start, None):
            del self._starts[bisect_right(self._starts, start) - 1]

    def columns(
        self, function: HipFunction, given: dict[str, Any], *, knows_all: bool
    ) -> dict[str, Any]:
        """Return a call's size, direction and host memory. `knows_all` allocations, or not."""
        columns: dict[str, Any] = {}
        if (sizes := given.get("size")) and None not in sizes:
            bits = _ELEMENT_BITS.search(function.api)
            if (size := prod(sizes) * (int(bits[1]) // 8 if bits else 1)) < 1 << 63:
                columns["bytes"] = size
        if function.kind == "copy":
            places = self._ends(function, given, knows_all)
            if None not in places:
                sides = ("device" if place == "device" else "host" for place in places)
                columns["direction"] = "_to_".join(sides)
        elif function.kind == "allocate":
            places = [_allocated_by(function.api)]
        else:
            places = [self._place(given.get("to"))]
        for memory in ("pageable", "pinned", "managed"):
            if memory in places:
                return columns | {"host_memory": memory}
        return columns

    def _ends(
        self, function: HipFunction, given: dict[str, Any], knows_all: bool
    ) -> list[str | None]:
        """Return the source's and the destination's memory. As in HIP, addresses come first."""
        declared: list[str | None] = [None, None]
        if found := _WAY.match(given.get("way", "")):
            declared = [side.lower() for side in found.groups()]
        elif function.direction:
            declared = [*function.direction.split("_to_")]
        if knows_all:
            declared = ["pageable" if side == "host" else side for side in declared]
        ends = zip(("from", "to"), declared, strict=True)
        return [self._place(given.get(role)) or side for role, side in ends]

    def _place(self, pointer: int | None) -> str | None:
        if not pointer or not (after := bisect_right(self._starts, pointer)):
            return None
        end, place = self._blocks[self._starts[after - 1]]
        return place if pointer < end else None


def _allocated_by(api: str) -> str:
    if "Managed" in api:
        return "managed"
    return "pinned" if "Host" in api else "device"
