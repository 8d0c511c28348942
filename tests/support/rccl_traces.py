"""Writes the trace of an RCCL job from the records that the shim would write.

Each rank's script is words. A call that ends with ... has not returned, and one with ! has failed.

OPERATION[:BYTES][>PEER]   a call on the communicator of all ranks; `init` joins it
malloc, poll               RCCL's own calls of HIP. The first sends a barrier
"""

import re
from collections import Counter

import numpy as np
from capture.spools import Recording, packets

from rocproxy.capture.decode.calls import CALL_RECORD, NO_STREAM, CallFlag, CallKind
from rocproxy.capture.decode.rccl import NO_RCCL_VALUE, RCCL_RECORD, RcclOperation
from rocproxy.capture.spool.layout import EventKind, FactKey
from support.gate_traces import BARRIER, EAGER

COMMUNICATOR = "00000000c0ffee01"
FUNCTIONS = {
    "malloc": "hipMalloc",
    "poll": "hipEventQuery",
    "init": "ncclCommInitRank",
    "all_reduce": "ncclAllReduce",
    "all_gather": "ncclAllGather",
    "all_to_all_v": "ncclAllToAllv",
    "broadcast": "ncclBroadcast",
    "send": "ncclSend",
    "receive": "ncclRecv",
}
KINDS = {"malloc": CallKind.ALLOCATE, "poll": CallKind.POLL, "init": CallKind.CREATE}


def start_job(folder, *scripts, size=None, **options):
    """Return the recording of a job that still runs, and the spool of each rank."""
    folder.mkdir(exist_ok=True)
    recording, spools = Recording(folder, simulator=EAGER), []
    for rank, script in enumerate(scripts):
        spools.append(recording.process(100 + rank, variables=[f"RANK={rank}"], **options))
        _write(spools[-1], script.split(), rank, size or len(scripts))
    return recording, spools


def record_job(folder, *scripts, size=None, lost_calls=0):
    """Return the trace of a job that has ended. `size` can say that it had more ranks."""
    recording, spools = start_job(folder, *scripts, size=size)
    for spool in spools:
        spool.header["lost_calls"] = lost_calls
        spool.exit()
    return recording.finish()


def _write(spool, words, rank, size):
    spool.event(EventKind.FACT, " ".join(FUNCTIONS.values()), key=FactKey.HIP_FUNCTIONS)
    spool.queue()
    spool.submit(packets(BARRIER))
    counts = Counter({None: -1})
    for call, word in enumerate(words, 1):
        name, bytes_, peer, mark = re.fullmatch(r"(\w+):?(\d+)?>?(\d+)?(\.\.\.|!)?", word).groups()
        fields = {"call": call, "tid": 7, "gpu": -1, "api": [*FUNCTIONS].index(name) + 1}
        fields |= {"kind": KINDS.get(name, CallKind.COLLECTIVE), "result": 4 * (mark == "!")}
        fields |= {"ticks": 20 * call, "end_ticks": 0 if mark == "..." else 20 * call + 10}
        fields |= {"bytes": int(bytes_ or 1), "flags": CallFlag.HAS_BYTES * bool(bytes_)}
        fields["stream"] = NO_STREAM if name in KINDS else 1
        spool.header["calls"], details = call, b""
        if FUNCTIONS[name].startswith("hip"):
            fields["flags"] |= CallFlag.BY_RCCL
        else:
            series = (name, peer) if name in ("send", "receive") else None
            counts[series] += mark != "!"
            sequence = -1 if mark == "!" else counts[series]
            details = _details(name, sequence=sequence, rank=rank, size=size, peer=int(peer or -1))
        spool.append("CALLS", data := details + _record(CALL_RECORD, fields))
        if mark == "...":
            chunk = spool.chunks[spool.open_slots["CALLS"]]
            chunk["pending"] = chunk["committed"]
            chunk["committed"] -= len(data)
        if name == "malloc":
            spool.submit(packets(BARRIER), call=call | fields["api"] << 32 | NO_STREAM << 40)


def _details(name, **fields):
    fields |= {"communicator": int(COMMUNICATOR, 16), "kind": CallKind.RCCL_DETAILS}
    fields["operation"] = RcclOperation[name.upper()]
    fields["datatype"] = NO_RCCL_VALUE if name == "init" else 7
    fields["reduction"] = 0 if name == "all_reduce" else NO_RCCL_VALUE
    return _record(RCCL_RECORD, fields)


def _record(dtype, fields):
    return np.array([tuple(fields.get(name, 0) for name in dtype.names)], dtype).tobytes()
