"""Patterns of rocSHMEM use that cost time, and the reasons why traffic may not be in a trace."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.finding import Finding
from rocproxy.text import numbered, plural
from rocproxy.trace import Trace
from rocproxy.trace.tables.shmem_commands import GETS, PUTS

SHMEM_RULES = _TINY_PUTS, _QUIET_AFTER_EACH_PUT, _HOT_PE = (
    "tiny_puts",
    "quiet_after_each_put",
    "hot_pe",
)

_TINY_BYTES = 64
_MANY_TINY_PUTS, _TINY_SHARE = 1000, 0.5
_MANY_QUIETED_PUTS, _QUIETED_SHARE = 100, 0.8
_HOT_MESSAGES, _HOT_FACTOR = 100, 3

_NO_IPC = ("ROCSHMEM_DISABLE_MIXED_IPC=1", "ROCSHMEM_RO_DISABLE_IPC=1")
_NO_IPC_ADVICE = f"{_NO_IPC[0]} (rocSHMEM 3.0: {_NO_IPC[1]})"


class PutPatterns:
    """Counts each PE's puts: all, the tiny ones, and those that have a quiet to themselves."""

    def __init__(self) -> None:
        self._puts: Counter[int] = Counter()
        self._tiny: Counter[int] = Counter()
        self._quieted: Counter[int] = Counter()
        self._since_quiet: Counter[Any] = Counter()  # puts, by ring or host thread

    def add(self, part: pd.DataFrame) -> None:
        """Take the next part of `shmem`."""
        is_put = part["command"].isin(PUTS).to_numpy()
        is_tiny = is_put & (part["bytes"] <= _TINY_BYTES).to_numpy(bool, na_value=False)
        # A flush that is known only from MPI may be part of a blocking put.
        certain = part["queue"].notna() | part["api"].notna()
        is_quiet = ((part["command"] == "quiet") & certain).to_numpy()
        senders = [part["pe"], part["process"], part["queue"].fillna(-1), part["tid"].fillna(-1)]
        key: Any
        for key, rows in part.groupby(senders).indices.items():
            pe, puts = int(key[0]), is_put[rows].cumsum()
            self._puts[pe] += int(puts[-1])
            self._tiny[pe] += int(is_tiny[rows].sum())
            at_quiets = np.r_[-self._since_quiet[key], puts[is_quiet[rows]]]
            self._quieted[pe] += int((np.diff(at_quiets) == 1).sum())
            self._since_quiet[key] = puts[-1] - at_quiets[-1]

    def findings(self) -> Iterator[Finding]:
        """Yield what the counts show."""
        if pes := self._showing(self._tiny, _MANY_TINY_PUTS, _TINY_SHARE):
            yield Finding(
                name=_TINY_PUTS,
                title="Many tiny puts",
                pes=pes,
                size=sum(self._tiny[pe] for pe in pes),
                unit="puts",
                evidence=f"{self._share(self._tiny, pes)} carry at most {_TINY_BYTES} bytes.",
                advice="Pack neighbouring data into one put, or use the _wg or _wave form, which "
                "sends one command for all lanes. Every put costs an MPI call, whatever its size.",
            )
        if pes := self._showing(self._quieted, _MANY_QUIETED_PUTS, _QUIETED_SHARE):
            yield Finding(
                name=_QUIET_AFTER_EACH_PUT,
                title="A quiet after each put",
                pes=pes,
                size=sum(self._quieted[pe] for pe in pes),
                unit="puts",
                cost=5,
                evidence=f"{self._share(self._quieted, pes)} have a quiet to themselves.",
                advice="Send a batch with put_nbi and end it with one quiet. Every quiet waits "
                "for a round trip, so these puts cannot overlap.",
            )

    def _showing(self, counts: Counter[int], least: int, share: float) -> list[int]:
        return sorted(pe for pe, n in counts.items() if n >= max(least, share * self._puts[pe]))

    def _share(self, counts: Counter[int], pes: list[int]) -> str:
        some, puts = (sum(one[pe] for pe in pes) for one in (counts, self._puts))
        return f"{some:,} of the {puts:,} puts of {numbered('PE', pes)} ({some / puts:.0%})"


def hot_pe(sent: pd.DataFrame, pes: int) -> Iterator[Finding]:
    """Yield the PE that several others address far more than the rest, by messages or bytes."""
    remote = sent[sent["pe"] != sent["peer"]]
    targets = remote.groupby("peer").agg(
        messages=("count", "sum"), bytes=("bytes", "sum"), senders=("pe", "nunique")
    )
    for measure in ("messages", "bytes") if len(targets) else ():
        pe: Any = targets[measure].idxmax()
        load, total = int(targets[measure][pe]), int(targets[measure].sum())
        mean = (total - load) / max(pes - 1, len(targets) - 1, 1)
        senders = int(targets["senders"][pe])
        many = senders > 1 and targets["messages"][pe] >= _HOT_MESSAGES
        if many and load >= max(_HOT_FACTOR * mean, 1):
            yield Finding(
                name=_HOT_PE,
                title="One hot PE",
                pes=[int(pe)],
                size=int(targets["messages"][pe]),
                unit="messages",
                evidence=f"PE {pe} is the target of {load:,} of the {total:,} {measure} between "
                f"PEs ({load / total:.0%}), from {senders:,} PEs. The others average {mean:,.0f}.",
                advice="Spread the data or the counter over the PEs, or use a reduction, "
                "broadcast or fcollect. Now one PE's link and memory serve them all.",
            )
            return


def notes(trace: Trace, operations: pd.DataFrame) -> list[str]:
    """Return why rocSHMEM's traffic may not be in the trace, given the counts of what is."""
    if note := bypass(trace):
        return [note]
    tapped = trace.processes[trace.processes["shmem_state"] == "tapped"]
    on_device = operations["command"][operations["source"] == "device"]
    with_ipc = [not set(_NO_IPC) & set(variables) for variables in tapped["variables"]]
    shares_host = tapped["host"].duplicated(keep=False).to_numpy() & np.array(with_ipc, bool)
    if shares_host.any() and not on_device.isin((*PUTS, *GETS, "unknown")).any():
        return [
            "No put or get went through the rings. If rocSHMEM is built with IPC, those between "
            f"PEs of one host are plain GPU copies. To see them, set {_NO_IPC_ADVICE}."
        ]
    return []


def bypass(trace: Trace) -> str | None:
    """Say that rocSHMEM made no rings, if so, and how to change that."""
    states = trace.processes["shmem_state"]
    # A launcher or a wrapper may have rocSHMEM in it too, and never start it.
    if not (states == "no_rings").any() or (states.dropna() != "no_rings").any():
        return None
    return (
        f"rocSHMEM made no rings in {plural(states.count(), 'process', 'processes')}, so no device "
        "command can be seen. Either it was never started, or it chose the IPC or GDA backend, "
        "which bypass the rings; on one node it prefers IPC. For reverse offload, set "
        f"ROCSHMEM_BACKEND=ro {_NO_IPC_ADVICE}."
    )
