"""The longest gaps in a process's work for its GPUs, each with what the host was in."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.calls.activity import NO_THREAD, Activity, ActivityFinder, gap_lengths
from rocproxy.analysis.calls.frames import owned
from rocproxy.analysis.calls.host import CallsInGaps, Doings, Gap, RangesInGaps
from rocproxy.analysis.calls.sending import sent_by
from rocproxy.analysis.collectives import rccl_processes
from rocproxy.text import clip, plural, short_kernel, shorten_site
from rocproxy.trace import Trace
from rocproxy.trace.tables.schema import NEVER

GAPS = 20
_LONGEST_NAME = 60
_LONGEST_SITE = 80
_NEEDED_OF_IMPORTS = {"gpu_times", "copies", "some_packets", "submit_times", "some_submit_times"}
_NEARLY_ALL = 0.9
_COLUMNS = {
    **dict.fromkeys(["start", "end", "duration"], "int64"),
    "idle": "boolean",
    "tid": "Int32",
    "cause": "object",
    **dict.fromkeys(["cause_ns", "calls"], "Int64"),
    **dict.fromkeys(["api", "site", "range"], "object"),
    **dict.fromkeys(["previous_api", "previous_site", "next_api", "next_site"], "object"),
    **dict.fromkeys(["next_kernel", "explanation"], "object"),
}


def longest_gaps(trace: Trace, limit: int = GAPS) -> pd.DataFrame:
    """Return the `limit` longest gaps of 1 ms or more, the longest first.

    With GPU times, a gap is a stretch in which no kernel or copy of a process ran. Without them,
    it is one in which the process sent none.
    """
    finder = activity_finder(trace)
    return gap_table(trace, aggregate(trace, "packets", [finder])[0] if finder else None, limit)


def activity_finder(trace: Trace) -> ActivityFinder | None:
    """Return the aggregate of `packets` whose state `gap_table` takes, if there can be gaps."""
    # An import cannot tell a gap from work that its source left out.
    is_partial = trace.imported and (not trace.has_calls or trace.lacks & _NEEDED_OF_IMPORTS)
    return None if is_partial else ActivityFinder("packets", trace.timed)


def gap_table(trace: Trace, of_packets: Activity | None, limit: int = GAPS) -> pd.DataFrame:
    """Return what `longest_gaps` does."""
    rows = _longest(trace, of_packets, limit) if of_packets else {}
    if not rows:
        return owned(trace, [], _COLUMNS)
    finder, processes = CallsInGaps([*rows]), {None, *(gap.process for gap in rows)}
    calls, ranges = (
        [part for part in trace.parts(table) if part.process in processes]
        for table in ("calls", "ranges")
    )
    threads = finder.finish(aggregate(trace, "calls", [finder], only=calls)[0])
    [covering] = aggregate(trace, "ranges", [RangesInGaps([*rows])], only=ranges)
    doings: defaultdict[Gap, dict[int, Doings]] = defaultdict(dict)
    for (gap, tid), one in threads.doings.items():
        doings[gap][tid] = one
    with_rccl = rccl_processes(trace)
    for gap, row in rows.items():
        tid, own = row["tid"], doings[gap]
        if tid not in own and (not row["call"] or gap.process in with_rccl):
            # A thread of HIP or RCCL sent the work, for the thread that made the last call.
            callers = [(one.last_start, caller) for caller, one in own.items() if one.calls]
            tid = max(callers, default=(0, tid))[1]
        inside = covering.get((gap, tid)) or covering.get((gap, NO_THREAD))
        row |= {"tid": None if tid == NO_THREAD else tid, "range": inside and inside[2]}
        cause = _cause(gap, row["sent"], own.get(tid))
        is_own_code = cause.get("cause") == "program"
        if trace.complete or not is_own_code or threads.are_adjacent(gap, own[tid].longest):
            row |= cause
        row["explanation"] = explain(row)
    # Calls that were left out can have sent work to a queue of which the trace has no other sign.
    kept = [row for gap, row in rows.items() if trace.complete or threads.has_all_calls(gap)]
    return owned(trace, kept, _COLUMNS)


def define_gaps(trace: Trace, gaps: pd.DataFrame) -> str:
    """Return the clause that says what these rows of `longest_gaps` are gaps in."""
    if not trace.timed:
        return "in which no work was sent (--timing shows the idle GPU)"
    if gaps["idle"].fillna(False).all():
        return "in which no kernel or copy ran"
    return "in which no kernel or copy with a known time ran"


def explain(gap: Mapping[str, Any]) -> str:
    """Say what the host was in during a gap, without its range."""

    def call(prefix: str) -> str:
        api, site = gap.get(f"{prefix}api"), gap.get(f"{prefix}site")
        return f"{api} at {shorten_site(site, _LONGEST_SITE)}" if site else str(api)

    match gap.get("cause"):
        case "queued":
            return "the next work had been sent, and waited in its queue"
        case "call" if gap["calls"] > 1:
            return f"{plural(gap['calls'], 'call')} of {call('')}"
        case "call":
            return call("")
        case "program" if gap["calls"]:
            return f"the program's own code, among {plural(gap['calls'], 'HIP call')}"
        case "program" if gap.get("previous_api"):
            return f"the program's own code, between {call('previous_')} and {call('next_')}"
        case "program" if gap.get("next_api"):
            return f"the program's own code, before {call('next_')}"
    following = clip(short_kernel(gap["next_kernel"] or "the next work"), _LONGEST_NAME)
    return f"unknown: no HIP call was recorded before {following}"


def _longest(trace: Trace, activity: Activity, limit: int) -> dict[Gap, dict[str, Any]]:
    finder = ActivityFinder("copies", trace.timed, activity)
    [of_copies] = aggregate(trace, "copies", [finder])
    activity.edges.clear()  # Copies have indices of their own.
    stretches = finder.merge(activity, of_copies).stretches()
    for process in np.unique(stretches["process"]).tolist() if trace.imported else ():
        own = stretches["process"] == process
        calls, times = stretches["call"][own], stretches["sent"][own]
        stretches["sent"][own] = sent_by(trace.parts("calls"), process, calls, times)
    lengths = gap_lengths(stretches)
    longest = np.argsort(-lengths, kind="stable")[: max(limit, 0)]
    rows = {}
    for at in longest[lengths[longest] > activity.exact_above].tolist():
        process, end, _, sent, tid, call, kernel = stretches[at + 1].item()
        gap = Gap(process, int(stretches["end"][at]), end)
        is_timed = end <= activity.untimed_from.get(process, NEVER)
        rows[gap] = {
            **gap._asdict(),
            "duration": gap.end - gap.start,
            "idle": is_timed or None,
            "sent": sent,
            "tid": tid,
            "call": call,
            "next_kernel": kernel,
        }
    return rows


def _cause(gap: Gap, sent: int, doings: Doings | None) -> dict[str, Any]:
    """Return the columns that say what took the most of a gap."""
    length, queued = gap.end - gap.start, gap.overlap(sent, gap.end)
    if 2 * queued > length:
        return {"cause": "queued", "cause_ns": queued}
    if doings is None:
        return {}
    own_code = length - doings.ns.total()
    if doings.ns and (key := doings.ns.most_common(1)[0][0]) and doings.ns[key] >= own_code:
        ns, calls = doings.ns[key], doings.calls[key]
        # A gap also touches the end of the call before it, and the start of the one after it.
        if doings.longest_call[0] >= _NEARLY_ALL * ns:
            calls = min(calls, doings.longest_call[1])
        return {"cause": "call", "api": key[0], "site": key[1], "cause_ns": ns, "calls": calls}
    ns, previous, next_ = doings.longest
    if next_ is None:
        return {}
    row: dict[str, Any] = {"cause": "program", "next_api": next_.api, "next_site": next_.site}
    # It is blamed on the code between two calls only if most of it was there.
    is_spread = 2 * ns < own_code
    row |= {"cause_ns": own_code if is_spread else ns, "calls": doings.calls.total() * is_spread}
    if previous:
        row |= {"previous_api": previous.api, "previous_site": previous.site}
    return row
