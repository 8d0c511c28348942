"""The rule about many tiny copies, whether a copy engine or one of HIP's kernels makes them."""

from collections.abc import Iterator

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence, place_of, share, total
from rocproxy.analysis.findings.finding import MANY, Finding
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.tally import PatternTally

_SHARE = 0.5


def _count(block: Block, tally: PatternTally) -> None:
    if copies := block.count(block.are(Is.COPY)):
        tally.counts["sized"] += copies
        tally.mark("tiny", block, block.are(Is.TINY_COPY))


def _judge(evidence: Evidence) -> Iterator[Finding]:
    senders = [
        sender
        for ours in evidence.grouped("process")
        if total(ours, "tiny") >= max(MANY, _SHARE * total(ours, "sized"))
        for sender in ours
    ]
    if found := [sender for sender in senders if sender["tiny"]]:
        size = total(found, "tiny")
        text = f"{share(size, total(senders, 'sized'), 'copies')} move at most 8 KiB."
        if kernels := total((one for one in found if one.queue is not None), "tiny"):
            text += f" {kernels:,} of them are HIP's copy kernels, judged by their grid."
        yield Finding(
            name=TINY_COPIES.name,
            title="Many tiny copies",
            evidence=text,
            size=size,
            unit="copies",
            cost=8,
            advice="A copy costs about the same up to this size. Gather the pieces in one buffer "
            "and copy that, pass scalars as kernel arguments, or let the kernel use pinned host "
            "memory (hipHostMalloc) directly.",
            **place_of(found, "tiny"),
        )


TINY_COPIES = Rule(
    name="tiny_copies", count_block=_count, judge=_judge, needs=["copies", "copy_sizes"]
)
