"""Rules about what stands between kernels: synchronisations, fences and barriers."""

from collections.abc import Iterator

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, Advice, Finding
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import SenderCounts, place_of, share, total
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.text import plural

_SHARE = 0.25
_LONG_RUN = 6
_BARRIERS_PER_COPY = 2

CAUSED_BY_COPIES = ("synced", "in_runs")
"""Patterns that copies can cause. The copies sent during one are counted as (pattern, queue)."""

_BLOCKING_SWITCHES = ("HIP_LAUNCH_BLOCKING", "AMD_SERIALIZE_KERNEL")
_WAIT_ONCE = "Launch the whole batch and wait once: a stream keeps its kernels in order anyway."
_SYNC_ADVICE = Advice(
    hip=f"{_WAIT_ONCE} Look for hipDeviceSynchronize, hipStreamSynchronize or a blocking "
    "hipMemcpy in the loop. On ROCm 5, hipEventRecord sends the same barrier.",
    python=f"{_WAIT_ONCE} Look for synchronize(), .item() or a copy to the host in the loop.",
)
_FENCES = (
    "Kernels of one GPU need only agent scope to see each other's results; system scope can flush "
    "or invalidate the L2 cache."
)
_FENCE_ADVICE = Advice(
    hip=f"{_FENCES} With HIP, unset AMD_OPT_FLUSH=0. If you write packets yourself, keep system "
    "scope for the first and the last of a batch.",
    opencl=f"{_FENCES} Unset AMD_OPT_FLUSH=0, and keep the kernels' data out of fine-grained SVM.",
)
_FEWER_EVENTS = (
    "Record one event where several mark the same point, and wait only for the last event of a "
    "stream."
)
_RUN_ADVICE = Advice(
    hip=f"Each hipEventRecord, hipStreamWaitEvent and callback can send one. {_FEWER_EVENTS}",
    python=f"Each record() of an event, and each wait for one, can send one. {_FEWER_EVENTS}",
    opencl="Each marker, barrier and flush can send one, as can a small copy. Enqueue more work "
    "between them.",
)


def _copies_during(process: list[SenderCounts], queue: SenderCounts, pattern: str) -> int:
    return total(process, (pattern, queue.queue)) if queue[pattern] else 0


def _is_common(launches: int, queue: SenderCounts) -> bool:
    return launches >= max(MANY, _SHARE * queue["launches"])


def _count_syncs(block: Block, tally: PatternTally) -> None:
    launches, barriers = block.are(Is.LAUNCH), block.are(Is.BARRIER)
    if not (launches & ~block.after(launches) & block.before(barriers)).any():
        return
    tally.mark("blocked", block, launches & block.before(barriers & block.are(Is.FOR_LAUNCH)))
    firsts, lasts = block.runs(barriers)
    syncs = block.are(Is.SYNC)
    waited_for = np.zeros(len(block), bool)
    if "site" in block:
        waited_for[firsts] = np.logical_or.reduceat(syncs, firsts)
    else:
        # Before an asynchronous copy HIP signals too, but then it has the queue wait for the copy.
        waited_for[firsts] = syncs[lasts]
    rows = np.flatnonzero(launches)
    synced = block.before(waited_for)[rows]
    alone = np.zeros(len(block), bool)
    alone[rows] = synced & np.concatenate([[True], synced[:-1]])
    tally.mark("synced", block, alone, extra_rows=1, site_offset=1)
    if "site" not in block:
        # HIP sends no such wait if the copy has already finished, so a lone barrier may be either.
        tally.counts["maybe_copy"] += block.count(alone & ~block.before(block.before(barriers)))


def _sends_in_batches(evidence: Evidence, process: int | None) -> bool:
    """Say whether a thread of the runtime sends the packets, and ends each batch with a barrier."""
    is_indirect = evidence.switch(process, "AMD_DIRECT_DISPATCH") in ("0", "false")
    return is_indirect or evidence.kernels[process].is_opencl


def not_judged(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Yield the rule and the reason, if a process's packets may or may not be synchronisations."""
    if any(
        _is_common(one["synced"], one)
        and one.process not in evidence.calls
        and _sends_in_batches(evidence, one.process)
        for one in evidence.senders
    ):
        yield SYNC_AFTER_EACH_LAUNCH.name, "here a flush and a wait send the same packets"


def _judge_syncs(evidence: Evidence) -> Iterator[Finding]:
    if found := _blocking_launches(evidence) or _syncs_in_packets(evidence):
        yield found


def _blocking_launches(evidence: Evidence) -> Finding | None:
    found, names = [], set()
    for one in evidence.senders:
        if _is_common(max(one["blocked"], one["synced"]), one):
            values = {name: evidence.switch(one.process, name) for name in _BLOCKING_SWITCHES}
            if switches := {name for name, value in values.items() if value not in (None, "", "0")}:
                found.append(one)
                names |= switches
    if not found:
        return None
    pattern = max("blocked", "synced", key=lambda name: total(found, name))
    size, listed = total(found, pattern), " and ".join(sorted(names))
    return Finding(
        name=SYNC_AFTER_EACH_LAUNCH.name,
        title="A synchronisation after each launch",
        evidence=f"{share(size, total(found, 'launches'), 'launches')} wait for their kernel, "
        f"because of {listed}.",
        size=size,
        unit="launches",
        cost=15,
        advice=f"Unset {listed}, unless you are looking for the kernel behind a fault.",
        **place_of(found, pattern),
    )


def _syncs_in_packets(evidence: Evidence) -> Finding | None:
    # Where there are calls, `host_stalls` knows for certain.
    found = [
        one
        for ours in evidence.grouped("process")
        for one in ours
        if _is_common(
            one["synced"] - min(one["maybe_copy"], _copies_during(ours, one, "synced")), one
        )
        and one.process not in evidence.calls
        and not _sends_in_batches(evidence, one.process)
    ]
    if not found:
        return None
    size, place = total(found, "synced"), place_of(found, "synced")
    return Finding(
        name=SYNC_AFTER_EACH_LAUNCH.name,
        title="A synchronisation after each launch",
        evidence=f"{share(size, total(found, 'launches'), 'launches')} each stand alone "
        "between barriers of the kind that a synchronisation sends.",
        size=size,
        unit="launches",
        cost=15,
        advice=evidence.advise(_SYNC_ADVICE, place["example"].process),
        **place,
    )


def _count_fences(block: Block, tally: PatternTally) -> None:
    # HIP needs one such fence after a copy, so a single one says nothing.
    fenced = block.are(Is.LAUNCH) & block.are(Is.SYSTEM)
    if fenced.any():
        tally.mark("fenced", block, fenced & (block.after(fenced) | block.before(fenced)))


def _judge_fences(evidence: Evidence) -> Iterator[Finding]:
    if found := [one for one in evidence.senders if _is_common(one["fenced"], one)]:
        size, place = total(found, "fenced"), place_of(found, "fenced")
        yield Finding(
            name=SYSTEM_FENCES.name,
            title="System-scope fences between kernels",
            evidence=f"{share(size, total(found, 'launches'), 'launches')} have a system-scope "
            "fence, and so has the launch next to them.",
            size=size,
            unit="launches",
            cost=5,
            advice=evidence.advise(_FENCE_ADVICE, place["example"].process),
            **place,
        )


def _count_runs(block: Block, tally: PatternTally) -> None:
    barriers = block.are(Is.BARRIER) & ~block.are(Is.FOR_COPY)
    tally.counts["barriers"] += block.count(barriers)
    firsts, lasts = block.runs(barriers)
    if (long := lasts - firsts + 1 >= _LONG_RUN).any():
        firsts, lasts = firsts[long], lasts[long]
        tally.mark("in_runs", block, block.spans(firsts, lasts), extra_rows=_LONG_RUN - 1)
        tally.counts["runs"] += int(((firsts >= block.own.start) & (firsts < block.own.stop)).sum())


def _judge_runs(evidence: Evidence) -> Iterator[Finding]:
    found = []
    for senders in evidence.grouped("process"):
        # HIP wraps copies in barriers, and repeats one queue's barriers in a queue that waits for
        # it. Whether those have a signal depends on timing, so they cannot be recognised one by
        # one. Instead, the most that there can be of them is subtracted.
        outside = total(senders, "barriers") - total(senders, "in_runs")
        for one in senders:
            echoes = outside - (one["barriers"] - one["in_runs"])
            for_copies = _BARRIERS_PER_COPY * _copies_during(senders, one, "in_runs")
            if one["in_runs"] - echoes - for_copies >= MANY:
                found.append(one)
    if found:
        size, place = total(found, "in_runs"), place_of(found, "in_runs")
        yield Finding(
            name=BARRIER_RUNS.name,
            title="Runs of barriers",
            evidence=f"{share(size, total(found, 'barriers'), 'barriers')} stand in "
            f"{plural(total(found, 'runs'), 'run')} of {_LONG_RUN} or more with no kernel between.",
            size=size,
            unit="barriers",
            cost=3,
            advice=evidence.advise(_RUN_ADVICE, place["example"].process),
            **place,
        )


SYNC_AFTER_EACH_LAUNCH = Rule(
    name="sync_after_each_launch",
    count_block=_count_syncs,
    judge=_judge_syncs,
    needs=["barriers", "signals"],
)
SYSTEM_FENCES = Rule(
    name="system_fences", count_block=_count_fences, judge=_judge_fences, needs=["headers"]
)
BARRIER_RUNS = Rule(
    name="barrier_runs", count_block=_count_runs, judge=_judge_runs, needs=["barriers", "copies"]
)
