"""The rule about many tiny copies, whether a copy engine or one of HIP's kernels makes them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.finding import MANY, Finding, Spot
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Job, Rule, share, total, who
from rocproxy.analysis.findings.tally import Tally

_TINY_BYTES = 8192  # also the most that a copy kernel with a tiny grid moves
_SHARE = 0.5


class CopySurvey:
    """The Aggregate of `copies`: a Tally for each process."""

    columns: Sequence[str] = ("process", "time", "bytes", "range", "site")

    def empty(self) -> dict[int, Tally]:
        """Return the state of no rows."""
        return {}

    def of_part(self, part: pd.DataFrame) -> dict[int, Tally]:
        """Return the state of one part."""
        if not len(part):
            return {}
        sizes = part["bytes"].to_numpy(np.int64, na_value=-1)
        tiny = np.flatnonzero((sizes >= 0) & (sizes <= _TINY_BYTES))
        tally = Tally()
        tally.counts.update(async_copies=len(part), sized=int((sizes >= 0).sum()), tiny=len(tiny))
        if len(tiny):
            time, *texts = (part[name].iloc[tiny[0]] for name in ("time", "range", "site"))
            range_, site = (None if pd.isna(text) else text for text in texts)
            tally.show("tiny", 0, Spot(start=int(time), end=int(time), range=range_, site=site))
        return {int(part["process"].iloc[0]): tally}

    def merge(self, earlier: dict[int, Tally], later: dict[int, Tally]) -> dict[int, Tally]:
        """Join the states of adjacent runs of parts."""
        for process, tally in later.items():
            earlier.setdefault(process, Tally()).add(tally)
        return earlier


def _count(block: Block, tally: Tally) -> None:
    if copies := block.count(block.are(Is.COPY)):
        tally.counts["sized"] += copies
        tally.mark("tiny", block, block.are(Is.TINY_COPY))


def _judge(job: Job) -> Iterator[Finding]:
    senders = [
        sender
        for ours in job.grouped("process")
        if total(ours, "tiny") >= max(MANY, _SHARE * total(ours, "sized"))
        for sender in ours
    ]
    if found := [sender for sender in senders if sender["tiny"]]:
        size = total(found, "tiny")
        evidence = f"{share(size, total(senders, 'sized'), 'copies')} move at most 8 KiB."
        if kernels := total((one for one in found if one.queue is not None), "tiny"):
            evidence += f" {kernels:,} of them are HIP's copy kernels, judged by their grid."
        yield Finding(
            name=TINY_COPIES.name,
            title="Many tiny copies",
            evidence=evidence,
            size=size,
            unit="copies",
            cost=8,
            advice="A copy costs about the same up to this size. Gather the pieces in one buffer "
            "and copy that, pass scalars as kernel arguments, or let the kernel use pinned host "
            "memory (hipHostMalloc) directly.",
            **who(found, "tiny"),
        )


TINY_COPIES = Rule("tiny_copies", _count, _judge, [["copy_sizes", "names"], ["copies", "names"]])
