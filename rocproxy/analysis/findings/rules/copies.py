"""Rules about many small copies: those that the program asks for, and those that HIP makes."""

from collections.abc import Iterator

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.call_survey import Action
from rocproxy.analysis.findings.causes import (
    Calls,
    Cause,
    by_line,
    calls_by_cause,
    lines_in_words,
    place_of_calls,
    summed,
)
from rocproxy.analysis.findings.copy_survey import Split
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, Advice, Finding
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import SenderCounts, place_of, share, total
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.text import plural

_SHARE = 0.5
_COPY_US = 8
_ACTIONS = {Is.UPLOAD: Action.UPLOAD, Is.READ_BACK: Action.READ_BACK, Is.MOVE: Action.MOVE}

_SAME_COST = "A copy costs about the same up to this size."
_ADVICE = {
    Action.UPLOAD: Advice(
        hip="Gather the pieces in one buffer and upload that, or pass scalars as kernel arguments.",
        python="Stack the pieces in one array and upload that. Pass scalars as Python numbers, "
        "and create constant arrays before the loop.",
        opencl="Gather the pieces in one buffer and write that, or pass scalars with "
        "clSetKernelArg.",
    ),
    Action.READ_BACK: Advice(
        hip="Collect the results in one buffer on the GPU, and read that once.",
        python="Stack the results in one array on the GPU, and read that once.",
    ),
    Action.MOVE: Advice(
        hip="Let one kernel move all the pieces, or have each written where it is needed.",
        python="Copy whole arrays instead of single rows or elements, or write results in place "
        "(out=).",
    ),
    Action.OTHER: Advice(hip="Keep the pieces together in one buffer, and copy that."),
}


def _count(block: Block, tally: PatternTally) -> None:
    if copies := block.count(block.are(Is.COPY)):
        tally.counts["sized"] += copies
        tiny = block.are(Is.TINY_COPY)
        tally.mark("tiny", block, tiny)
        tally.counts["tiny", "guessed"] += block.count(tiny & ~block.are(Is.SIZED_COPY))
        for trait, action in _ACTIONS.items():
            tally.counts["tiny", action] += block.count(tiny & block.are(trait))


def _judge_tiny(evidence: Evidence) -> Iterator[Finding]:
    # One call can become a copy, a kernel or only barriers, so calls are used where there are any.
    senders = [
        sender
        for ours in evidence.grouped("process")
        if total(ours, "tiny") >= max(MANY, _SHARE * total(ours, "sized"))
        and ours[0].process not in evidence.calls
        for sender in ours
    ]
    if calls := calls_by_cause(evidence)[Cause.TINY]:
        yield _tiny_calls(evidence, calls)
    elif senders:
        yield _tiny_transfers(evidence, senders)


def _tiny_calls(evidence: Evidence, found: list[Calls]) -> Finding:
    totals, place = summed(found), place_of_calls(evidence, found)
    advice = evidence.advise(_ADVICE[by_line(found)[0][0].group.action], place["example"].process)
    return Finding(
        name=TINY_COPIES.name,
        title="Many tiny copies",
        evidence=f"{totals.calls:,} copies move at most 8 KiB: {lines_in_words(found)}",
        size=totals.calls,
        unit="copies",
        time_ns=totals.time_ns,
        advice=f"{_SAME_COST} {advice}",
        **place,
    )


def _tiny_transfers(evidence: Evidence, senders: list[SenderCounts]) -> Finding:
    found = [sender for sender in senders if sender["tiny"]]
    size, place = total(found, "tiny"), place_of(found, "tiny")
    text = f"{share(size, total(senders, 'sized'), 'copies')} move at most 8 KiB."
    if kernels := total(found, ("tiny", "guessed")):
        text += f" {kernels:,} of them are the runtime's copy kernels, judged by their grid."
    action = next((one for one in _ADVICE if 2 * total(found, ("tiny", one)) > size), Action.OTHER)
    return Finding(
        name=TINY_COPIES.name,
        title="Many tiny copies",
        evidence=text,
        size=size,
        unit="copies",
        cost=_COPY_US,
        advice=f"{_SAME_COST} {evidence.advise(_ADVICE[action], place['example'].process)}",
        **place,
    )


def _judge_split(evidence: Evidence) -> Iterator[Finding]:
    splits = {
        key for one in evidence.senders for key in one.tally.examples if isinstance(key, Split)
    }
    senders = {
        key: [one for one in evidence.senders if key in one.tally.examples] for key in splits
    }
    if not splits:
        return
    worst = max(sorted(splits, key=str), key=lambda key: total(senders[key], key))
    found = senders[worst]
    calls = summed(
        Calls(one.process, group, totals)
        for one in found
        for group, totals in evidence.calls.get(one.process, {}).items()
        if (group.api, group.site) == worst
    )
    copies = total(found, worst)
    if copies <= calls.calls or not calls.calls:
        return
    each = f", {copies // calls.calls:,} each on average" if calls.calls > 1 else ""
    yield Finding(
        name=SPLIT_COPIES.name,
        title="A call that becomes many copies",
        evidence=f"{plural(calls.calls, 'call')} of {worst.api} became {copies:,} copies{each}.",
        size=copies,
        unit="copies",
        cost=_COPY_US,
        advice="HIP copies row by row unless both pitches are multiples of 4 bytes. Pad the rows "
        "to that, or copy contiguous rows as one block.",
        **place_of(found, worst),
    )


TINY_COPIES = Rule(
    name="tiny_copies", count_block=_count, judge=_judge_tiny, needs=["copies", "copy_sizes"]
)
SPLIT_COPIES = Rule(name="split_copies", judge=_judge_split, needs=["calls", "copy_sizes"])
