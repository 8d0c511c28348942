"""The reasons why a trace is not complete."""

import errno
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import pyarrow as pa

from rocproxy.text import first_few, plural
from rocproxy.trace import missing_ranks
from rocproxy.trace.files.escapes import Kind, read_escapes
from rocproxy.trace.files.store import Launch
from rocproxy.trace.records import Row
from rocproxy.trace.steps.absent import ranges_that_ran
from rocproxy.trace.steps.found import Steps
from rocproxy.trace.steps.request import StepRequest, list_ranges
from rocproxy.trace.tables import TABLES

_MOST_SENTENCES = 8

QUEUE_OMISSIONS = ("paused", "before_delay", "after_duration", "dropped")
"""The columns of `queues` that count what was left out on request."""
PROCESS_OMISSIONS = tuple(name for table in TABLES.values() if (name := table.unrecorded_column))
"""Those of `processes`."""
SPARE_WHOLE_STEPS = frozenset({*QUEUE_OMISSIONS, *PROCESS_OMISSIONS, "outside_steps"})
"""The causes that take nothing from a step that is whole."""


@dataclass(frozen=True)
class Problem:
    """One cause of incompleteness: a fixed name, how often it happened, and a sentence."""

    cause: str
    count: int
    message: str

    def __str__(self) -> str:
        return self.message


def of_launches(trace: Path, launches: Sequence[Launch]) -> Iterator[Problem]:
    """Yield what the launchers' own records show."""
    if not launches:
        yield Problem("no_launch", 1, "The trace has no record of a launch.")
    if running := [launch.host for launch in launches if not launch.finished]:
        yield Problem(
            "unfinished",
            len(running),
            f"Recording has not finished on {_some(running)}. If rocproxy no longer runs there, "
            f"run {_recover(trace)} on that host.",
        )
    yield from (Problem("missing_ranks", *lack) for lack in missing_ranks.untraced(launches))
    if damage := [sentence for launch in launches for sentence in launch.damaged_spools]:
        yield Problem("damaged_spool", len(damage), " ".join(damage[:_MOST_SENTENCES]))
    flaws = [flaw for launch in launches if launch.imported for flaw in launch.imported.flaws]
    yield from (Problem(flaw.cause, flaw.count, flaw.message) for flaw in flaws)
    yield from _of_escapes(trace, launches)


def _of_escapes(trace: Path, launches: Sequence[Launch]) -> Iterator[Problem]:
    """Yield the processes that the trace lacks. The launch counts some; notes name some."""
    names: dict[Kind, list[str]] = {kind: [] for kind in Kind}
    for escape in read_escapes(trace, [*launches]):
        names[escape.kind].append(str(escape))
    tallies = [launch.tally for launch in launches]
    counts = {kind: len(names[kind]) for kind in Kind}
    for kind, counted in (
        (Kind.NO_SPOOL, sum(tally.unrecorded_processes for tally in tallies)),
        (Kind.SKIPPED, sum(tally.tools_lib_changed for tally in tallies)),
    ):
        counts[kind] = max(counts[kind], counted)
    packets = sum(tally.unrecorded_packets for tally in tallies)
    loss = f", which left {plural(packets, 'packet')} unrecorded" if packets else ""
    for kind, cause, what, advice in (
        (
            Kind.NO_SPOOL,
            "unrecorded_processes",
            f"could not make a spool{loss}",
            _why([tally.spool_errno for tally in tallies]),
        ),
        (
            Kind.SKIPPED,
            "tools_lib_changed",
            "changed how the runtime loads tools, and it never loaded rocproxy there",
            "Have the program leave HSA_TOOLS_ROCPROFILER_V1_TOOLS at 1.",
        ),
        (
            Kind.LATE,
            "started_late",
            "started the runtime after recording had ended",
            f"To add the packets, run {_recover(trace)} on that host.",
        ),
        (
            Kind.NESTED,
            "nested_trace",
            "ran under another rocproxy inside the program",
            "The packets went to that one's trace.",
        ),
        (
            Kind.NO_SHIM,
            "untraced_processes",
            "used the GPU without rocproxy's library",
            "A static or setuid program, or a container, kept the library out. Put `rocproxy "
            "trace` after that step of the command.",
        ),
        (
            Kind.CONTAINER,
            "untraced_container",
            "gave the GPU to a container, into which rocproxy cannot see",
            "Run `rocproxy trace` inside the container.",
        ),
    ):
        if count := counts[kind]:
            named = f": {_some(names[kind])}" if names[kind] else ""
            message = f"{plural(count, 'process', 'processes')} {what}{named}. {advice}"
            yield Problem(cause, count, message)


def of_processes(
    trace: Path, processes: Sequence[Row], launches: Sequence[Launch]
) -> Iterator[Problem]:
    """Yield what the rows of `processes` show."""
    for lack in missing_ranks.out_of_reach(processes, launches):
        yield Problem("missing_ranks", *lack)
    finished = {launch.id for launch in launches if launch.finished}
    if alive := [p for p in processes if p["ending"] == "running" and p["launch"] in finished]:
        names = [f"pid {process['pid']} ({process['command'][:60]})" for process in alive]
        yield Problem(
            "still_running",
            len(alive),
            f"Recording ended before {_some(names)} did, so later packets are not here. To add "
            f"them, run {_recover(trace)} on that host.",
        )
    why = _why([process["loss_errno"] for process in processes])
    if count := sum(process["lost_packets"] for process in processes):
        message = f"{plural(count, 'packet')} reached the GPU without being recorded. {why}"
        yield Problem("lost_packets", count, message)
    if count := sum(process["lost_events"] for process in processes):
        message = f"The spool had no room for {plural(count, 'record')} besides packets."
        yield Problem("lost_events", count, f"{message} {why}")
    yield from _of_losses(processes, why)
    if spots := [spot for process in processes for spot in process["blind_spots"]]:
        yield Problem("blind_spot", len(spots), " ".join(map(_sentence, dict.fromkeys(spots))))


def _of_losses(processes: Sequence[Row], why: str) -> Iterator[Problem]:
    """Yield the losses that the tables' definitions name."""
    for loss in (loss for table in TABLES.values() for loss in table.losses):
        if count := sum(process[loss.column] or 0 for process in processes):
            message = loss.message.format(count=plural(count, loss.noun), why=why)
            yield Problem(loss.column, count, message)


def of_queues(queues: Sequence[Row]) -> Iterator[Problem]:
    """Yield what the rows of `queues` show."""
    if unproxied := [queue for queue in queues if not queue["proxied"]]:
        names = [f"{queue['queue']} ({queue['unproxied_reason']})" for queue in unproxied]
        message = f"{plural(len(names), 'queue')} ran without being recorded: {_some(names)}."
        yield Problem("unproxied_queues", len(names), message)
    for column, what in (
        ("missing", "The real queue's write index shows {} that the proxy never saw"),
        ("surplus", "The trace has {} out of order or beyond the real queue's write index"),
    ):
        if count := sum(queue[column] for queue in queues):
            names = [str(queue["queue"]) for queue in queues if queue[column]]
            message = f"{what.format(plural(count, 'packet'))}, on queue {_some(names)}."
            yield Problem(f"{column}_packets", count, message)


def of_changes(queues: Sequence[Row], parts: Iterable[pa.Table]) -> Iterator[Problem]:
    """Check that `changes` has a row for each injected packet that the queues count."""
    expected = {queue["queue"]: queue["injected"] for queue in queues if queue["injected"]}
    if not expected:
        return
    found: Counter[int] = Counter()
    for part in parts:
        found.update(compress(part["queue"].to_pylist(), part["offset"].to_pylist()))
    # Rows beyond the count are no fault: after a kill, the count is the last one sampled.
    if count := sum(max(injected - found[queue], 0) for queue, injected in expected.items()):
        message = f"The trace lacks {count:,} of the packets that plugins injected."
        yield Problem("missing_changes", count, message)


def of_selection(
    processes: Sequence[Row], queues: Sequence[Row], steps: StepRequest | None
) -> Iterator[Problem]:
    """Yield what was left out on request. `steps` are those that were to be recorded."""
    if steps and (ran := ranges_that_ran(processes)).get(steps.name, 0) <= steps.numbers.first:
        there = f"Its ranges are {list_ranges(ran, steps.name)}." if ran else "It has no ranges."
        yield Problem("no_steps", 1, f"The program ran none of {steps}. {there}")
    for cause, when in (
        ("paused", f"outside {steps}, or in a pause" if steps else "while recording was paused"),
        ("before_delay", "before --delay had passed"),
        ("after_duration", "after --duration had passed"),
        ("dropped", "before those that --keep-last keeps"),
    ):
        if count := sum(queue[cause] or 0 for queue in queues):
            message = f"As requested, the trace leaves out {plural(count, 'packet')} sent {when}."
            yield Problem(cause, count, message)
    for table in TABLES.values():
        column = table.unrecorded_column
        if column and (count := sum(process[column] or 0 for process in processes)):
            rows = plural(count, table.noun, table.plural)
            yield Problem(column, count, f"As requested, the trace leaves out {rows}.")


def of_subset(
    other_processes: int,
    outside: Mapping[str, int],
    steps: Steps | None,
    other_steps: Mapping[str, int],
) -> Iterator[Problem]:
    """Yield what `load` left out: other ranks, and rows outside the window or the steps."""
    if other_processes:
        message = f"As requested, other ranks' processes ({other_processes:,}) are not loaded."
        yield Problem("other_ranks", other_processes, message)
    yield from _not_loaded("outside_window", "the time window", outside)
    if steps is not None:
        yield from _not_loaded("outside_steps", str(steps), other_steps)


def _not_loaded(cause: str, chosen: str, outside: Mapping[str, int]) -> Iterator[Problem]:
    if rows := {TABLES[table].plural: count for table, count in outside.items() if count}:
        counts = ", ".join(f"{noun} ({count:,})" for noun, count in rows.items())
        message = f"As requested, what lies outside {chosen} is not loaded: {counts}."
        yield Problem(cause, sum(rows.values()), message)


def of_files(damaged: Sequence[Path], surplus_rows: Mapping[str, int]) -> Iterator[Problem]:
    """Yield what is wrong with the files, given each table's rows found minus rows written."""
    if damaged:
        message = f"Cannot read {_some([str(path) for path in damaged])}. Those rows are left out."
        yield Problem("damaged_parts", len(damaged), message)
    for table, surplus in surplus_rows.items():
        if surplus:
            yield Problem(
                "extra_rows" if surplus > 0 else "missing_rows",
                abs(surplus),
                f"The table {table} has {plural(abs(surplus), 'row')} "
                f"{'more' if surplus > 0 else 'fewer'} than the trace accounts for. Copy the "
                "whole trace again from where it was recorded.",
            )


def _recover(trace: Path) -> str:
    return f"`rocproxy recover {shlex.quote(str(trace))}`"


def _why(errnos: Sequence[int | None]) -> str:
    code = next((code for code in errnos if code), None)
    if code == errno.EFBIG:
        return "The spool reached its size limit: raise --spool-limit."
    if code == errno.EDQUOT:
        return "The spool reached a disk quota or `ulimit -f`: raise it, or move it with --spool."
    if code in (errno.ENOSPC, errno.ENOMEM):
        what = "its disk" if code == errno.ENOSPC else "the memory that holds its folder"
        return (
            f"The spool stopped short of filling {what} ({os.strerror(code)}): name another "
            "folder with --spool."
        )
    reason = f" ({os.strerror(code)})" if code and code in errno.errorcode else ""
    return f"The spool could not be written{reason}: name another folder with --spool."


def _some(names: Sequence[str]) -> str:
    unique = dict.fromkeys(names)
    return first_few(unique, len(unique))


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."
