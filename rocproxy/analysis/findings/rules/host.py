"""Rules about HIP calls in the program's loop that make the host wait."""

from collections.abc import Iterator

from rocproxy.analysis.findings.call_survey import Action
from rocproxy.analysis.findings.causes import (
    Cause,
    by_line,
    calls_by_cause,
    lines_in_words,
    place_of_calls,
    summed,
    time_in_words,
)
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import Advice, Finding
from rocproxy.analysis.findings.rule import Rule

_POOL = Advice(
    hip="Allocate before the loop and reuse the memory, or take it from a stream's pool with "
    "hipMallocAsync and hipFreeAsync.",
    python="Create the arrays before the loop and reuse them (out=). Leave the library's memory "
    "pool on, and do not empty it in the loop.",
)
_STALL_ADVICE = {
    Action.READ_BACK: Advice(
        hip="Keep the result on the GPU and read it less often. Or send the next step before you "
        "wait for it: hipMemcpyAsync to pinned memory, with an event that is checked later.",
        python="Look for .item(), float(), .get(), .cpu(), .numpy(), or a GPU value in a "
        "condition or a print. Keep such values on the GPU, and read them after the loop or "
        "every so many steps.",
    ),
    Action.UPLOAD: Advice(
        hip="Upload with hipMemcpyAsync, on the stream of the kernels that need the data.",
        python="Upload without waiting (non_blocking=True in PyTorch, set(stream=) in CuPy), or "
        "move the data to the GPU before the loop.",
    ),
    Action.FREE: Advice(
        hip="A free waits for all of the GPU's work. Keep the memory until the loop ends, or use "
        "hipMallocAsync and hipFreeAsync.",
        python="A free waits for all of the GPU's work. Leave the library's memory pool on, and "
        "do not empty it in the loop.",
    ),
    Action.SYNCHRONIZE: Advice(
        hip="Launch the whole batch and wait once: a stream keeps its kernels in order anyway. "
        "Between streams, use hipStreamWaitEvent.",
        python="Call synchronize() only where the host needs a result or a time: a stream keeps "
        "its kernels in order anyway.",
    ),
}
_PINNED = Advice(
    hip="Allocate the host buffer with hipHostMalloc, or pin it once with hipHostRegister, and "
    "copy with hipMemcpyAsync.",
    python="Keep the host data in pinned memory (pin_memory=True with non_blocking=True in "
    "PyTorch, cupyx.empty_pinned in CuPy), or move it to the GPU before the loop.",
)


def _judge_stalls(evidence: Evidence) -> Iterator[Finding]:
    if found := calls_by_cause(evidence)[Cause.STALL]:
        totals, place = summed(found), place_of_calls(evidence, found)
        actions = dict.fromkeys(line[0].group.action for line in by_line(found)[:2])
        process = place["example"].process
        yield Finding(
            name=HOST_STALLS.name,
            title="The host stalls between launches",
            evidence=f"It waits for the GPU in {totals.calls:,} calls, for "
            f"{time_in_words(evidence, totals.time_ns)} in all: {lines_in_words(found)}",
            size=totals.calls,
            unit="calls",
            time_ns=totals.time_ns,
            advice=" ".join(evidence.advise(_STALL_ADVICE[one], process) for one in actions),
            **place,
        )


def _judge_pageable(evidence: Evidence) -> Iterator[Finding]:
    if found := calls_by_cause(evidence)[Cause.PAGEABLE]:
        totals, place = summed(found), place_of_calls(evidence, found)
        yield Finding(
            name=PAGEABLE_COPIES.name,
            title="Copies with pageable memory",
            evidence=f"{totals.calls:,} copies block the host, for "
            f"{time_in_words(evidence, totals.time_ns)} in all, because HIP must stage or pin "
            f"their memory: {lines_in_words(found)}",
            size=totals.calls,
            unit="copies",
            time_ns=totals.time_ns,
            advice=evidence.advise(_PINNED, place["example"].process),
            **place,
        )


def _judge_allocations(evidence: Evidence) -> Iterator[Finding]:
    if found := calls_by_cause(evidence)[Cause.ALLOCATION]:
        totals, place = summed(found), place_of_calls(evidence, found)
        yield Finding(
            name=ALLOCATIONS_IN_STEPS.name,
            title="Allocations between launches",
            evidence=f"{totals.calls:,} allocations take "
            f"{time_in_words(evidence, totals.time_ns)} in all: {lines_in_words(found)}",
            size=totals.calls,
            unit="allocations",
            time_ns=totals.time_ns,
            advice=evidence.advise(_POOL, place["example"].process),
            **place,
        )


HOST_STALLS = Rule(name="host_stalls", judge=_judge_stalls, needs=["calls"])
PAGEABLE_COPIES = Rule(
    name="pageable_copies", judge=_judge_pageable, needs=["calls", "host_memory"]
)
ALLOCATIONS_IN_STEPS = Rule(name="allocations_in_steps", judge=_judge_allocations, needs=["calls"])
