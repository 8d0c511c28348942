"""Records a process whose calls and packets have exact times, in parts of a few rows."""

import numpy as np
from capture.spools import BOOT, Recording, numbered

from rocproxy.capture.decode.calls import CALL_RECORD, NO_STREAM, CallFlag, CallKind, HostMemory
from rocproxy.capture.spool.layout import EventKind, FactKey, Unrecorded

MS = 1_000_000
KINDS = {
    "hipLaunchKernel": "launch",
    "hipGraphLaunch": "graph_launch",
    "hipDeviceSynchronize": "synchronize",
    "hipEventQuery": "poll",
    "hipMalloc": "allocate",
    "hipMallocArray": "allocate",
    "hipHostMalloc": "allocate",
    "hipMemMap": "allocate",
    "hipFree": "free",
    "hipMemUnmap": "free",
    "hipDeviceReset": "destroy",
}
PAUSED = {"context": Unrecorded.PAUSED}


class Script:
    """Times are in nanoseconds from BOOT. `cut` ends the part of every table."""

    def __init__(self, folder, variables=(), **launch):
        self.recording = Recording(folder, **launch)
        self.cut = self.recording.collector.drain
        self.process = self.recording.process(variables=variables)
        self.process.event(EventKind.FACT, " ".join(KINDS), key=FactKey.HIP_FUNCTIONS)
        self.process.kernel(0x1000, "_Z4workv")
        self.process.queue(1)
        self.process.queue(2)
        self.calls = 0

    def call(self, api, start, end, size=None, **fields):
        """Record a call, and return the tag for its packets."""
        self.calls += 1
        self.process.header["calls"] = self.calls
        record = {"call": self.calls, "api": 1 + [*KINDS].index(api), "tid": 7, "gpu": -1}
        record |= {"kind": CallKind[KINDS[api].upper()], "stream": NO_STREAM}
        record |= {"ticks": 2 * start, "end_ticks": 2 * end}
        if size is not None:
            record |= {"bytes": size, "flags": CallFlag.HAS_BYTES}
        if api == "hipHostMalloc":
            record["host_memory"] = HostMemory.PINNED
        record |= fields
        row = tuple(record.get(name, 0) for name in CALL_RECORD.names)
        self.process.append("CALLS", np.array([row], CALL_RECORD).tobytes())
        return record["call"] | record["api"] << 32 | record["stream"] << 40

    def send(self, time, queue=1, ran=None, **fields):
        index = self.process.next_index[queue]
        self.process.submit(numbered(1), queue, ticks=2 * time, **fields)
        if ran:
            self.process.times(queue, [index], BOOT + ran[0], BOOT + ran[1])

    def launch(self, time, queue=1, ran=None, **fields):
        tag = self.call("hipLaunchKernel", time - 10, time + 10, stream=0, **fields)
        self.send(time, queue, ran, call=tag, **fields)

    def launch_in_a_pause(self, time, queue):
        self.call("hipLaunchKernel", time - 10, time + 10, stream=0, **PAUSED)
        self.process.next_index[queue] += 1
        self.process.states[queue]["unrecorded"][0] += 1

    def finish(self):
        self.process.exit()
        return self.recording.finish()


def rows(table, *columns):
    """Return some columns as tuples, with None for null."""
    chosen = table[[*columns]].astype(object)
    return [*chosen.where(chosen.notna(), None).itertuples(index=False, name=None)]
