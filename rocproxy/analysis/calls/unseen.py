"""Counts the packets whose HIP call was not seen, by the likely cause."""

from collections import Counter

import pandas as pd

from rocproxy.analysis.calls.frames import typed
from rocproxy.analysis.calls.sums import CallKey, PacketKey, Sums, call_sums, packet_sums
from rocproxy.analysis.transfers import dispatching_by_workers
from rocproxy.trace import Trace
from rocproxy.trace.tables.packets import BARRIERS

CAUSES = {
    "not_in_source": "whose call is not in the source",
    "not_hip": "from a process that made no HIP call, as with OpenCL, OpenMP or HSA",
    "no_direct_dispatch": "from HIP's own threads, because AMD_DIRECT_DISPATCH is off",
    "no_thread": "written to the ring without the runtime, by an unknown thread",
    "other_queue": "on a queue that no HIP call used, probably ROCr's or another library's",
    "other_thread": "from a thread that made no HIP call, probably one of HIP's own",
    "other_function": "probably from a HIP function that is not recorded",
    "own_barrier": "with no work: HIP sends such barriers by itself, as a thread or process ends",
}
"""Each cause, and the words that follow "3 packets"."""

_COLUMNS = {"cause": "object", "packets": "int64", "dispatches": "int64", "reason": "object"}


def unseen_packets(trace: Trace) -> pd.DataFrame:
    """Return the packets with no `call`, by likely cause. It is empty unless `has_calls`."""
    return unseen_table(trace, call_sums(trace), packet_sums(trace))


def unseen_table(trace: Trace, calls: Sums[CallKey], packets: Sums[PacketKey]) -> pd.DataFrame:
    """Return what `unseen_packets` does."""
    processes = trace.rows("processes", ["process", "hip_version"])
    seen = [sender for sender, _ in packets if sender.seen]
    threads = {(key.process, key.tid) for key, _ in calls}
    threads |= {(sender.process, sender.tid) for sender in seen}
    queues = {sender.queue for sender in seen}
    foreign = {sender.queue for sender, _ in packets if sender.kind == "dispatch"} - queues
    with_hip = {process for process, _ in threads}
    with_hip |= {row["process"] for row in processes if row["hip_version"]}
    indirect = dispatching_by_workers(trace)

    def cause_of(sender: PacketKey) -> str:
        is_caller = (sender.process, sender.tid) in threads
        if trace.imported:
            return "not_in_source"
        if sender.process not in with_hip:
            return "not_hip"
        if sender.process in indirect and not is_caller:
            return "no_direct_dispatch"
        if sender.tid is None:
            return "no_thread"
        if sender.kind in BARRIERS and sender.queue not in foreign:
            return "own_barrier"
        if sender.queue not in queues:
            return "other_queue"
        return "other_function" if is_caller else "other_thread"

    counts, dispatches = Counter[str](), Counter[str]()
    for sender, sums in packets:
        if not sender.seen and trace.has_calls:
            counts[cause := cause_of(sender)] += sums["packets"]
            dispatches[cause] += sums["packets"] * (sender.kind == "dispatch")
    rows = (
        {"cause": name, "packets": count, "dispatches": dispatches[name], "reason": CAUSES[name]}
        for name, count in counts.most_common()
    )
    return typed(rows, _COLUMNS)
