"""Rules about how a program uses rocSHMEM."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import Finding
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.shmem_counts import TINY_PUT_BYTES, ShmemUsage, count_pes, count_usage
from rocproxy.text import numbered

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
    """Yield the PE that several others address far more than the rest, by messages or bytes."""
    if not evidence.trace.count("shmem"):
        return
    sent, pes = evidence.counted(count_usage).messages.table(), count_pes(evidence.trace)
    remote = sent[sent["pe"] != sent["peer"]]
    targets = remote.groupby("peer").agg(
        messages=("count", "sum"), bytes=("bytes", "sum"), senders=("pe", "nunique")
    )
    if targets.empty:
        return
    for measure in ("messages", "bytes"):
        pe: Any = targets[measure].idxmax()
        load, total = int(targets[measure][pe]), int(targets[measure].sum())
        mean = (total - load) / max(pes - 1, len(targets) - 1, 1)
        senders = int(targets["senders"][pe])
        many = senders > 1 and targets["messages"][pe] >= _HOT_MESSAGES
        if many and load >= max(_HOT_FACTOR * mean, 1):
            yield Finding(
                name=HOT_PE.name,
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


TINY_PUTS = Rule(name="tiny_puts", judge=_judge_tiny_puts, needs=["shmem"])
QUIET_AFTER_EACH_PUT = Rule(name="quiet_after_each_put", judge=_judge_quiets, needs=["shmem"])
HOT_PE = Rule(name="hot_pe", judge=_judge_hot_pe, needs=["shmem"])

RULES = (TINY_PUTS, QUIET_AFTER_EACH_PUT, HOT_PE)
