"""Writes the trace of a HIP program that is given as words, for the gate's tests.

[ ]                        enclose a step
sync                       synchronises, which sends a barrier
NAME[*ITEMS][@STREAM]      launches a kernel; a last ! weakens its fence, ? drops its barrier bit
"""

import re
import struct

import numpy as np
from capture.spools import Recording, dispatch, packets

from rocproxy.capture.decode.calls import CALL_RECORD, NO_STREAM, CallKind
from rocproxy.capture.decode.ranges import RANGE_RECORD, RangeKind
from rocproxy.capture.spool.layout import EventKind, FactKey

BARRIER = struct.pack("<H62x", 0x1503)
EAGER = {"arch": "gfx90a", "gpus": 1, "eager": True}
HEADERS = {"": 0x1502, "!": 0x0B02, "?": 0x1402}
FUNCTIONS = "hipLaunchKernel hipDeviceSynchronize"
CALLS = {
    "launch": {"api": 1, "kind": CallKind.LAUNCH},
    "sync": {"api": 2, "kind": CallKind.SYNCHRONIZE},
}


def steps(step, count):
    """`step` is words, or a function from the step's number to words."""
    return " ".join(f"[ {step(n) if callable(step) else step} ]" for n in range(count))


def record(folder, *ranks):
    """Return a trace with a rank for each script."""
    recording = Recording(folder, simulator=EAGER)
    for rank, script in enumerate(ranks):
        process = _Process(recording.process(100 + rank, variables=[f"RANK={rank}"]))
        for word in script.split():
            process.run(word)
        process.spool.exit()
    return recording.finish()


class _Process:
    def __init__(self, spool):
        self.spool, self.ticks, self.calls, self.steps, self.kernels = spool, 0, 0, 0, {}
        spool.event(EventKind.FACT, FUNCTIONS, key=FactKey.HIP_FUNCTIONS)
        spool.queue()

    def run(self, word):
        self.ticks += 20
        if word == "[":
            self.steps += 1
            self._range(RangeKind.PUSH, bytes([RangeKind.TEXT]) + b"step".ljust(31, b"\0"))
        elif word == "]":
            self._range(RangeKind.END, b"")
        elif word == "sync":
            self._send(BARRIER, self._call(word))
        else:
            self._launch(*re.fullmatch(r"(\w+)(?:\*(\d+))?(?:@(\d+))?([!?]?)", word).groups())

    def _range(self, kind, text):
        row = np.array([(kind, 0, 0, 7, self.steps, 0, self.ticks)], RANGE_RECORD)
        self.spool.append("RANGES", row.tobytes() + text)

    def _launch(self, name, items, stream, mark):
        if name not in self.kernels:
            self.kernels[name] = (len(self.kernels) + 1) << 8
            self.spool.kernel(self.kernels[name], name)
        packet = dispatch(self.kernels[name], HEADERS[mark], (int(items or 256), 1, 1))
        self._send(packet, self._call("launch", int(stream or 1)))

    def _call(self, word, stream=NO_STREAM):
        """Record a call, and return the tag for its packets."""
        self.calls += 1
        self.spool.header["calls"] = self.calls
        fields = {"call": self.calls, "tid": 7, "gpu": -1, "stream": stream, **CALLS[word]}
        fields |= {"ticks": self.ticks, "end_ticks": self.ticks + 10}
        row = tuple(fields.get(name, 0) for name in CALL_RECORD.names)
        self.spool.append("CALLS", np.array([row], CALL_RECORD).tobytes())
        return self.calls | fields["api"] << 32 | stream << 40

    def _send(self, packet, tag):
        self.spool.submit(packets(packet), ticks=self.ticks + 4, call=tag)
