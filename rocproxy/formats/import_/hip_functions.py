"""What each of HIP's functions does, by its name. It covers those that a recorded trace has."""

import re
from typing import NamedTuple


class HipFunction(NamedTuple):
    """What follows from a function's name."""

    api: str
    """Its plain name, without `_spt`."""
    kind: str
    waits: bool
    """Whether the host waits in it. For a copy or a fill, that also depends on the memory."""
    direction: str | None = None


# The first pattern that matches all of a name after "hip" decides.
_KINDS = {
    "graph_launch": "GraphLaunch",
    "callback": "StreamAddCallback|LaunchHostFunc",
    "launch": r"(Ext|Hcc|Drv)?(Module)?Launch(\w*Kernel\w*|ByPtr)",
    "copy": r"(Drv)?Memcpy\w*",
    "fill": r"Memset\w*",
    "prefetch": "MemPrefetchAsync(_v2)?",
    "record": r"EventRecord(WithFlags)?|Stream(WriteValue\d+|BatchMemOp|AttachMemAsync)"
    "|SignalExternalSemaphoresAsync",
    "wait": r"StreamWait(Event|Value\d+)|WaitExternalSemaphoresAsync",
    "synchronize": "(Stream|Event|Device|Ctx)Synchronize",
    "poll": "(Stream|Event)Query",
    "allocate": r"(Ext)?Malloc\w*|MemAlloc(Pitch|Host)|Host(Malloc|Alloc|Register)|MemMap"
    "|(Mipmapped)?Array(3D)?Create",
    "free": r"Free\w*|Host(Free|Unregister)|MemUnmap|(Mipmapped)?ArrayDestroy",
    "load": r"(Module|Library)Load\w*",
    "create": r"(Ext)?(Stream|Event)Create\w*|IpcOpen(Event|Mem)Handle|MemCreate"
    r"|Graph(Create|Clone|Instantiate\w*)",
    "update": "GraphExecUpdate|GraphUpload",
    "destroy": "(Stream|Event|Graph|GraphExec)Destroy|IpcCloseMemHandle|MemRelease"
    "|(Module|Library)Unload|DeviceReset",
    "capture": "StreamBeginCapture(ToGraph)?|StreamEndCapture",
}
_WAITING_KINDS = ("copy", "fill", "synchronize", "free")
_WAITS = {"hipStreamDestroy": True, "hipIpcCloseMemHandle": True, "hipMemUnmap": False}
_ENDS = re.compile("hipMemcpy([HDA])to([HDA])")
_SIDES = {"H": "host", "D": "device", "A": "device"}


def is_misspelled(name: str) -> bool:
    """Say whether a name that `hip_function` does not know is a known one, written otherwise."""
    if hip_function(name) or re.fullmatch(r"_*hip[A-Z]\w*[a-z]\w*", name.strip(), re.ASCII):
        return False
    known = rf"\bhip({'|'.join(_KINDS.values())})(_spt)?\b"
    return not name.isascii() or bool(re.search(known, name, re.IGNORECASE))


def hip_function(name: str) -> HipFunction | None:
    """Describe a function, or return None for one that is no row of `calls`, as `hipGetDevice`."""
    api = name.partition("(")[0].strip().removesuffix("_spt")
    kinds = (kind for kind, pattern in _KINDS.items() if re.fullmatch(f"hip({pattern})", api))
    if (kind := next(kinds, None)) is None:
        return None
    waits = _WAITS.get(api, kind in _WAITING_KINDS and not api.endswith("Async"))
    if ends := _ENDS.match(api):
        return HipFunction(api, kind, waits, f"{_SIDES[ends[1]]}_to_{_SIDES[ends[2]]}")
    return HipFunction(api, kind, waits, "device_to_device" if "Peer" in api else None)
