"""How many packets a program sent, which is more than its trace holds if some were left out."""

from rocproxy.trace.stored import StoredTrace
from rocproxy.trace.tables import TABLES

# With these problems the number of packets is still known. Any other may hide some packets.
_COUNTED = {
    "lost_packets",
    "lost_events",
    "missing_packets",
    "unrecorded_processes",
    "paused",
    "before_delay",
    "after_duration",
    "dropped",
    "missing_changes",
    "other_ranks",
    "outside_window",
    "outside_steps",
    "no_steps",
    # Those that are about the rows of other tables.
    *(table.unrecorded_column for table in TABLES.values() if table.unrecorded_column),
    *(loss.column for table in TABLES.values() for loss in table.losses),
}
_LEFT_OUT = ["missing", "paused", "before_delay", "after_duration", "dropped"]


def count_sent(trace: StoredTrace) -> int | None:
    """Return the packets that were sent, recorded or not, or None if the trace cannot tell."""
    causes = {problem.cause for problem in trace.problems}
    if not causes <= _COUNTED or "some_packets" in trace.lacks:
        return None
    processes = trace.rows("processes", ["lost_packets"])
    unrecorded = sum(process["lost_packets"] for process in processes)
    for queue in trace.rows("queues", _LEFT_OUT):
        unrecorded += sum(queue[column] or 0 for column in _LEFT_OUT)
    without_spool = sum(launch.tally.unrecorded_packets for launch in trace.launches)
    # Nothing says when an unrecorded packet was sent, nor which rank a process without a spool had.
    if trace.selection is not None and len(trace.selection.only_whole()) == len(trace.selection):
        unrecorded -= sum(one.count for one in trace.problems if one.cause in _LEFT_OUT[1:])
    if ("outside_window" in causes or trace.selection is not None) and unrecorded + without_spool:
        return None
    if "other_ranks" in causes and without_spool:
        return None
    return trace.count("packets") + unrecorded + without_spool
