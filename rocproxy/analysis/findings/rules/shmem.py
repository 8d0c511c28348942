"""Rules about how a program uses rocSHMEM, and the memory of its peers."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import Finding, Spot, kernel_in_words
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.peers import GPUS, PES, as_messages, count_accesses
from rocproxy.analysis.shmem_counts import TINY_PUT_BYTES, ShmemUsage, count_pes, count_usage
from rocproxy.text import numbered
from rocproxy.trace.names import is_rccl_kernel

_MANY_TINY_PUTS, _TINY_SHARE = 1000, 0.5
_MANY_QUIETED_PUTS, _QUIETED_SHARE = 100, 0.8
_HOT_MESSAGES, _HOT_FACTOR = 100, 3


def _judge_tiny_puts(evidence: Evidence) -> Iterator[Finding]:
    usage = evidence.counted(count_usage)
    tiny = usage.tiny_puts
    if pes := _pes_with_many(tiny, usage, _MANY_TINY_PUTS, _TINY_SHARE):
        yield Finding(
            name=TINY_PUTS.name,
            title="Many tiny puts",
            pes=pes,
            size=sum(tiny[pe] for pe in pes),
            unit="puts",
            evidence=f"{_share_of_puts(tiny, usage, pes)} carry at most {TINY_PUT_BYTES} bytes.",
            advice="Pack neighbouring data into one put, or use the _wg or _wave form, which "
            "sends one command for all lanes. Every put costs an MPI call, whatever its size.",
        )
    if evidence.trace.count("peer_accesses"):
        yield from _judge_tiny_writes(evidence.counted(count_accesses))


def _judge_tiny_writes(accesses: pd.DataFrame) -> Iterator[Finding]:
    """Yield the kernel with the most writes to peers, of those whose writes are many and tiny."""
    names = accesses["kernel"].fillna("").astype(str)
    kernels = accesses.groupby(names)[["writes", "bytes_written"]].sum()
    # A program cannot change how RCCL writes.
    kernels = kernels.loc[[not is_rccl_kernel(one.removeprefix("void ")) for one in kernels.index]]
    is_tiny = kernels["bytes_written"] <= TINY_PUT_BYTES * kernels["writes"]
    found = kernels[is_tiny & (kernels["writes"] >= _MANY_TINY_PUTS)]
    if found.empty:
        return
    kernel = str(found["writes"].idxmax())
    writes, size = int(found["writes"][kernel]), int(found["bytes_written"][kernel])
    own = accesses[(names == kernel) & (accesses["between"] == PES) & (accesses["writes"] > 0)]
    yield Finding(
        name=TINY_PUTS.name,
        title="Many tiny writes to peers",
        pes=sorted(set(own["pe"].tolist())),
        example=Spot(kernel=kernel or None),
        size=writes,
        unit="memory accesses",
        evidence=f"The {writes:,} writes of {kernel_in_words(kernel)} to the memory of peers carry "
        f"{size / writes:.0f} bytes on average.",
        advice="Let the lanes of a wave write side by side, as the _wg and _wave forms of a put "
        "do. Every write crosses the link, however few lanes are active.",
    )


def _judge_quiets(evidence: Evidence) -> Iterator[Finding]:
    usage = evidence.counted(count_usage)
    quieted = usage.quieted_puts
    if pes := _pes_with_many(quieted, usage, _MANY_QUIETED_PUTS, _QUIETED_SHARE):
        yield Finding(
            name=QUIET_AFTER_EACH_PUT.name,
            title="A quiet after each put",
            pes=pes,
            size=sum(quieted[pe] for pe in pes),
            unit="puts",
            cost=5,
            evidence=f"{_share_of_puts(quieted, usage, pes)} have a quiet to themselves.",
            advice="Send a batch with put_nbi and end it with one quiet. Every quiet waits "
            "for a round trip, so these puts cannot overlap.",
        )


def _pes_with_many(counts: Counter[int], usage: ShmemUsage, least: int, share: float) -> list[int]:
    """Return the PEs whose count reaches both `least` and that `share` of their puts."""
    return sorted(pe for pe, count in counts.items() if count >= max(least, share * usage.puts[pe]))


def _share_of_puts(counts: Counter[int], usage: ShmemUsage, pes: list[int]) -> str:
    some, puts = sum(counts[pe] for pe in pes), sum(usage.puts[pe] for pe in pes)
    return f"{some:,} of the {puts:,} puts of {numbered('PE', pes)} ({some / puts:.0%})"


def _judge_hot_pe(evidence: Evidence) -> Iterator[Finding]:
    """Judge commands and accesses apart, since one command can carry what many accesses do."""
    trace = evidence.trace
    if trace.count("shmem"):
        sent = evidence.counted(count_usage).messages.table()
        yield from _hot_target(sent, count_pes(trace), "PE", "messages", "bytes")
    for between, noun in ((PES, "PE"), (GPUS, "GPU")) if trace.count("peer_accesses") else ():
        accesses = evidence.counted(count_accesses)
        sent = as_messages(accesses[accesses["between"] == between])
        pes = len({*sent["pe"], *sent["peer"]})
        yield from _hot_target(sent, pes, noun, "memory accesses", "bytes of memory accesses")


def _hot_target(
    sent: pd.DataFrame, pes: int, noun: str, messages: str, sizes: str
) -> Iterator[Finding]:
    """Yield the PE or GPU that several others address far more than the rest."""
    remote = sent[sent["pe"] != sent["peer"]]
    targets = remote.groupby("peer").agg(
        messages=("count", "sum"), bytes=("bytes", "sum"), senders=("pe", "nunique")
    )
    if targets.empty:
        return
    for measure, words in (("messages", messages), ("bytes", sizes)):
        pe: Any = targets[measure].idxmax()
        load, total = int(targets[measure][pe]), int(targets[measure].sum())
        mean = (total - load) / max(pes - 1, len(targets) - 1, 1)
        senders = int(targets["senders"][pe])
        many = senders > 1 and targets["messages"][pe] >= _HOT_MESSAGES
        if many and load >= max(_HOT_FACTOR * mean, 1):
            yield Finding(
                name=HOT_PE.name,
                title=f"One hot {noun}",
                pes=[int(pe)] if noun == "PE" else [],
                gpus=[int(pe)] if noun == "GPU" else [],
                size=int(targets["messages"][pe]),
                unit=messages,
                evidence=f"{noun} {pe} is the target of {load:,} of the {total:,} {words} between "
                f"{noun}s ({load / total:.0%}), from {senders:,} {noun}s. The others average "
                f"{mean:,.0f}.",
                advice=f"Spread the data or the counter over the {noun}s, or use a reduction, "
                f"broadcast or fcollect. Now one {noun}'s link and memory serve them all.",
            )
            return


TINY_PUTS = Rule(name="tiny_puts", judge=_judge_tiny_puts, needs=["shmem"])
QUIET_AFTER_EACH_PUT = Rule(name="quiet_after_each_put", judge=_judge_quiets, needs=["shmem"])
HOT_PE = Rule(name="hot_pe", judge=_judge_hot_pe, needs=["shmem"])

RULES = (TINY_PUTS, QUIET_AFTER_EACH_PUT, HOT_PE)
