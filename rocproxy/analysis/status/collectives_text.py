"""Puts the problems of RCCL's collectives into words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rocproxy.analysis.status.collectives_model import Absence, CollectiveProblem, RankCall
from rocproxy.text import first_few, plural
from rocproxy.trace.files.snapshots import Collective

_NAMED = 8
_ENDED = {"exited": "has exited", "abrupt": "has ended abruptly"}


def headline(problem: CollectiveProblem) -> str:
    """Name the ranks and the collective in one sentence."""
    first = problem.calls[0].collective
    where = f"RCCL communicator {problem.communicator} ({plural(first.comm_size, 'rank')})"
    what = _numbered(first, problem.sequence)
    if first.operation in ("send", "receive"):
        ends = first.comm_rank, first.peer
        sender, receiver = ends if first.operation == "send" else ends[::-1]
        what += f" from rank {sender} to rank {receiver}"
    elif first.operation == "init":
        what = "the start"
    if problem.kind == "mismatch":
        return f"The ranks disagree on {what} of {where}."
    verb = "is" if len(problem.missing) == 1 else "are"
    if not all(one.is_certain for one in problem.missing):
        verb = "may be"
    ranks = _ranks([one.comm_rank for one in problem.missing]).capitalize()
    return f"{ranks} {verb} missing from {what} of {where}."


def details(problem: CollectiveProblem) -> Iterator[str]:
    """Yield what each rank called, and where the missing ones were last."""
    alike: defaultdict[str, list[int]] = defaultdict(list)
    for call in problem.calls:
        words = _call(call)
        if (sequence := call.collective.sequence) != problem.sequence:
            words += f", as the later {_numbered(call.collective, sequence)}"
        alike[words].append(call.collective.comm_rank or 0)
    for words, ranks in [*alike.items()][:_NAMED]:
        yield f"{_ranks(ranks)} called {words}"
    yield from map(_absence, problem.missing[:_NAMED])


def _absence(absence: Absence) -> str:
    text = f"rank {absence.comm_rank} has made no call on it"
    if last := absence.last:
        who = f"pid {last.pid}"
        if last.rank not in (None, absence.comm_rank):
            who = f"rank {last.rank} of the job, {who}"
        ended = f"{words}, and " if (words := _ENDED.get(absence.ending or "")) else ""
        text = f"rank {absence.comm_rank} ({who}) {ended}last called {_call(last)}"
        if last.collective.operation not in ("init", "send", "receive"):
            text += f", as collective {last.collective.sequence:,}"
    return text if absence.is_certain else f"{text}, but not all calls were recorded"


def _numbered(call: Collective, sequence: int) -> str:
    return f"{'transfer' if call.operation in ('send', 'receive') else 'collective'} {sequence:,}"


def _call(call: RankCall) -> str:
    return _operation(call.collective) + (f" at {call.site}" if call.site else "")


def _operation(call: Collective) -> str:
    if call.operation == "init":
        return f"init for {plural(call.comm_size, 'rank')}"
    text = call.operation
    if call.bytes is not None:
        text += f" of {plural(call.bytes, 'byte')}"
    if call.reduction:
        text += f" ({call.reduction} of {call.datatype})"
    if call.peer is not None:
        word = {"send": "to rank", "receive": "from rank"}.get(call.operation, "with root")
        text += f" {word} {call.peer}"
    return text


def _ranks(ranks: Sequence[int]) -> str:
    return f"rank{'s' if len(ranks) > 1 else ''} {first_few(map(str, ranks), len(ranks), _NAMED)}"
