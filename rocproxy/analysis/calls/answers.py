"""All the tables of this package at once, for the summary, which shares its passes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rocproxy.analysis.aggregate import Aggregate
from rocproxy.analysis.calls.gaps import activity_finder, gap_table
from rocproxy.analysis.calls.ledger import ChangeFinder
from rocproxy.analysis.calls.memory import follow_memory
from rocproxy.analysis.calls.rccl import collective_use
from rocproxy.analysis.calls.streams import stream_table
from rocproxy.analysis.calls.sums import CallSums, PacketSums, Sums, knows_senders
from rocproxy.analysis.calls.unseen import unseen_table
from rocproxy.analysis.calls.usage import api_table, graph_table
from rocproxy.trace import Trace


@dataclass(frozen=True)
class Answers:
    """docs/python.md describes the tables. Most are empty in a trace without calls."""

    hip_versions: list[str]
    apis: pd.DataFrame
    collectives: pd.DataFrame
    gaps: pd.DataFrame
    graphs: pd.DataFrame
    streams: pd.DataFrame
    memory: pd.DataFrame
    never_freed: pd.DataFrame
    unseen: pd.DataFrame


def packet_aggregates(trace: Trace) -> dict[str, Aggregate[Any] | None]:
    """Return the aggregates of `packets` whose states `answer` needs. None is not needed."""
    senders = PacketSums(trace) if knows_senders(trace) else None
    return {"senders": senders, "activity": activity_finder(trace)}


def call_aggregates() -> dict[str, Aggregate[Any] | None]:
    """Return the aggregates of `calls` whose states `answer` needs."""
    return {"call_sums": CallSums(), "sightings": ChangeFinder()}


def answer(trace: Trace, states: Mapping[str, Any]) -> Answers:
    """Return the tables, given the states of those aggregates under the same names."""
    calls, packets = states["call_sums"], states.get("senders", Sums())
    memory = follow_memory(trace, states["sightings"])
    versions = {row["hip_version"] for row in trace.rows("processes", ["hip_version"])}
    return Answers(
        hip_versions=sorted(versions - {None}),
        apis=api_table(trace, calls, packets),
        collectives=collective_use(trace),
        gaps=gap_table(trace, states.get("activity")),
        graphs=graph_table(trace, calls, packets),
        streams=stream_table(trace, calls, packets),
        memory=memory.totals,
        never_freed=memory.never_freed,
        unseen=unseen_table(trace, calls, packets),
    )
