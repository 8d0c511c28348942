"""Puts the status of a rocSHMEM PE into words. Each line has a tone, as in `text.StatusLine`."""

from collections.abc import Iterator

from rocproxy.analysis.status.shmem_model import Collective, PeStatus, ShmemCommand
from rocproxy.text import elapsed, numbered, plural

_SILENT = 2 * 10**9
_UNKNOWN_END = "Whether they finished is unknown. That takes --shmem-api and a symbol table."
_STAGES = {
    "queued": "picked up, not submitted",
    "submitted": "submitted",
    "unfinished": "not finished",
    "finished": "finished",
}
_SERIES = {
    "world": "collective {:,} of all PEs",
    "team": "team collective {:,}",
    "host": "host barrier {:,}",
}


def lines(pe: PeStatus, exited: bool) -> Iterator[tuple[str, str]]:
    """Yield the PE's section of the report."""
    facts = [f"{pe.submitted:,} of {plural(pe.picked_up, 'command')} submitted"]
    if pe.host_calls:
        facts.append(plural(pe.host_calls, "host call"))
    yield "", ""
    yield f"  rocSHMEM PE {pe.pe}: {', '.join(facts)}", "heading"
    for collective in pe.collectives:
        yield f"    {_collective(pe, collective)}", "" if collective.series == "team" else "alarm"
    if pe.uncompared and not exited:
        who = numbered("PE", pe.uncompared)
        yield f"    Collectives are not compared for {who}: the trace lacks commands there.", ""
    if not exited and (pe.heartbeat_age or 0) > _SILENT:
        silence = elapsed(pe.heartbeat_age or 0)
        yield f"    Its progress thread has not come round for {silence}.", "alarm"
    if pe.unfinished:
        yield "    Not finished, oldest first:", ""
        yield from ((f"      {_command(one)}", "") for one in pe.unfinished)
        if (more := pe.queued - sum(one.stage == "queued" for one in pe.unfinished)) > 0:
            yield f"      ... {more:,} more picked up, not submitted", ""
    if pe.last:
        yield "    Last commands:", ""
        yield from ((f"      {_command(one)}", "") for one in pe.last)
    if not exited and not pe.knows_completion and any(one.stage == "submitted" for one in pe.last):
        yield f"    {_UNKNOWN_END}", ""


def collective_name(collective: Collective) -> str:
    """Return which collective it is, as "host barrier 3"."""
    return _SERIES.get(collective.series, "collective {:,}").format(collective.number)


def _collective(pe: PeStatus, collective: Collective) -> str:
    name = collective_name(collective)
    doubt = ""
    if collective.series == "team":
        doubt = " (teams' members are unknown, so this may be right)"
    if pe.pe in collective.absent:
        return f"Has not reached {name}, which other PEs have{doubt}."
    verb = "have" if len(collective.absent) > 1 else "has"
    return f"Has reached {name}, and {numbered('PE', collective.absent)} {verb} not{doubt}."


def _command(one: ShmemCommand) -> str:
    place = f"thread {one.tid}" if one.queue is None else f"ring {one.queue} #{one.seq}"
    return f"{place}  {described(one)}  [{_STAGES[one.stage]}, {elapsed(one.age)} ago]"


def described(one: ShmemCommand) -> str:
    """Return a command as "put of 64 bytes at PE 1"."""
    what = [one.api or one.command]
    if one.bytes is not None:
        what.append(f"of {plural(one.bytes, 'byte')}")
    if one.peer is not None:
        what.append(f"at PE {one.peer}")
    if one.range:
        what.append(f"in range {one.range}")
    return " ".join(what)
