"""Works out where each queue stood when the runtime reported a fault."""

import re

import pandas as pd

_RING = re.compile(r"Callback: Queue (0x[0-9a-f]+)")
_MOST_REPORTS = 4


class Crash:
    """A process's reports of a fault, and how much it had logged by the first."""

    def __init__(self) -> None:
        self.reports: list[str] = []
        self._packets = self._time = 0

    def add(self, text: str, packets: int, time: int) -> None:
        """Take a report. HIP and the runtime beneath it may each make one of the same fault."""
        if not self.reports:
            self._packets, self._time = packets, time
        if text not in self.reports and len(self.reports) < _MOST_REPORTS:
            self.reports.append(text)

    def marked(
        self, queues: pd.DataFrame, packets: pd.DataFrame, calls: pd.DataFrame, *, on_one_gpu: bool
    ) -> pd.DataFrame:
        """Return `queues` with an `error` for each that may have caused the fault.

        The suspects are then the packets from `consumed` up to `submitted`. The labels of `packets`
        give the order of the log.
        """
        is_done = self._waited_for(packets, calls, on_one_gpu)
        spans = {
            queue: _unfinished(rows[rows.index < self._packets], is_done)
            for queue, rows in packets.groupby("queue")
        }
        said = " ".join(f"{report.rstrip('. ')}." for report in self.reports)
        rings = {int(ring, 16) for ring in _RING.findall(said)}
        failed = [
            queue
            for queue, ring in zip(queues["queue"], queues["ring"], strict=True)
            if ring in rings
        ]
        failed = failed or [queue for queue, (first, end) in spans.items() if first < end]
        failed = failed or [packets["queue"][max(self._packets - 1, 0)]]
        numbers = queues["queue"]
        return queues.assign(
            consumed=[spans[queue][0] for queue in numbers],
            submitted=[spans[queue][1] for queue in numbers],
            error=pd.Series(said, queues.index, object).where(numbers.isin(failed), None),
        )

    def _waited_for(
        self, packets: pd.DataFrame, calls: pd.DataFrame, on_one_gpu: bool
    ) -> "pd.Series[bool]":
        """Say of each packet whether a synchronisation that followed it had succeeded."""
        is_done = pd.Series(False, packets.index)
        if not len(calls):
            return is_done
        done = calls[((calls["end"] <= self._time) & (calls["result"] == 0)).fillna(False)]
        sender = packets["call"].map(calls.set_index("call")["stream"])
        waits = done[done["api"].isin(["hipStreamSynchronize", "hipDeviceSynchronize"])]
        for wait in waits.drop_duplicates(["api", "stream"], keep="last").itertuples():
            covered = (packets["time"] < wait.start) | (packets["call"] == wait.call)
            if wait.api == "hipStreamSynchronize":
                covered &= sender == wait.stream
            if on_one_gpu or (wait.api == "hipStreamSynchronize" and wait.stream != 0):
                is_done |= covered.fillna(False).astype(bool)
        return is_done


def _unfinished(rows: pd.DataFrame, is_done: "pd.Series[bool]") -> tuple[int, int]:
    """Return the first and the end of a queue's packets that may not have finished."""
    is_open = ~is_done[rows.index].to_numpy()
    if not is_open.any():
        return len(rows), len(rows)
    first = int(is_open.argmax())
    if "rptr" in rows and rows["rptr"].notna().any():
        # Not every packet has an index, so count from the last one that is known to be consumed.
        is_consumed = (rows["wptr"] < rows["rptr"].max()).fillna(False).to_numpy(bool)
        if is_consumed.any():
            first = max(first, len(rows) - int(is_consumed[::-1].argmax()))
    # A kernel may still run when only barriers are left to read.
    is_kernel = (rows["kind"] == "dispatch").to_numpy() & is_open
    if is_kernel.any():
        first = min(first, len(rows) - 1 - int(is_kernel[::-1].argmax()))
    return first, len(rows)
