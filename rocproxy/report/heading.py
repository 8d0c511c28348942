"""The top of every page: what ran, and whether to trust the trace."""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from rocproxy.analysis.summary.emptiness import explain_emptiness
from rocproxy.analysis.summary.failure import simulator_advice
from rocproxy.analysis.summary.killed import describe_killed
from rocproxy.analysis.summary.plugins import plugin_use
from rocproxy.analysis.summary.totals import Summary
from rocproxy.report.stoppage import Stoppage, find_stoppage
from rocproxy.report.subset import describe_subset
from rocproxy.text import clip, duration, plural, printable, shorten_command
from rocproxy.trace import Trace
from rocproxy.trace.files import store
from rocproxy.trace.tables import TABLES

_COMMAND_WIDTH = 160
_MOST_NOTICES = 8

Notice = tuple[str, str, str]  # tone, label, text


def title(trace: Trace) -> str:
    """Return the traced command, and the part of the trace if it is not all."""
    return ", ".join([_command(trace), *describe_subset(trace)])


def heading(trace: Trace, summary: Summary | None, bin_widths: dict[str, int]) -> dict[str, Any]:
    """Return the command, its labels, some facts about the run, and what a reader must know."""
    stoppage, subset = find_stoppage(trace), describe_subset(trace)
    notices = [*_cautions(trace, summary, bin_widths, stoppage), *_failures(trace)]
    if hidden := notices[_MOST_NOTICES:]:
        more = f"{plural(len(hidden), 'problem')}, which `rocproxy summary` lists."
        notices[_MOST_NOTICES:] = [("bad", "More:", more)]
    command, whole = _command(trace), printable(shlex.join(trace.command))
    return {
        "command": command,
        "whole_command": None if whole == command else whole,
        "subset": f"Only {', '.join(subset)}" if subset else None,
        "stoppage": stoppage and stoppage._asdict(),
        "chips": [{"tone": tone, "text": text} for tone, text in _chips(trace, stoppage)],
        "remarks": [printable(remark) for remark in _remarks(trace)],
        "notices": [
            {"tone": tone, "label": label, "text": printable(text)} for tone, label, text in notices
        ],
    }


def timeline_heading(trace: Trace, bin_widths: dict[str, int]) -> dict[str, Any]:
    """Return the labels that stay with the timeline, even in a picture of it alone."""
    labels, remarks = [], []
    if trace.simulated:
        labels.append("Simulated times")
    if bin_widths:
        labels.append("Aggregated")
    if not trace.timed and "gpu_times" not in trace.lacks:
        remarks.append("Submit times only. Record with --timing to see the GPU's.")
    if trace.processes["host"].nunique() > 1:
        remarks.append("Hosts are lined up by their wall clocks.")
    return {
        "chips": [{"tone": "warning", "text": text} for text in labels],
        "remark": " ".join(remarks),
    }


def _command(trace: Trace) -> str:
    return shorten_command(trace.command, _COMMAND_WIDTH) or printable(trace.path.name)


def _chips(trace: Trace, stoppage: Stoppage | None) -> Iterator[tuple[str, str]]:
    if stoppage:
        yield "bad", stoppage.title
    if not trace.complete:
        yield "bad", "Incomplete"
    else:
        # Beside a fault, "Complete" would seem to be said of the run.
        yield ("neutral", "Every packet recorded") if stoppage else ("good", "Complete")
    if trace.simulated:
        yield "warning", "Simulated GPU"
    if trace.imported:
        yield "warning", "Imported"
    elif (code := trace.returncode) is None:
        yield "neutral", "No recorded ending"
    else:
        text = f"Killed by signal {-code}" if code < 0 else f"Exit status {code}"
        yield "bad" if code else "neutral", text


def _remarks(trace: Trace) -> Iterator[str]:
    created = datetime.fromtimestamp(store.read_manifest(trace.path).created_ns // 10**9, UTC)
    yield f"{created:%Y-%m-%d %H:%M} UTC"
    for column, nouns in (("host", "hosts"), ("gpu_names", "sets of GPUs")):
        if values := trace.processes[column].dropna().unique().tolist():
            yield clip(values[0], 60) if len(values) == 1 else f"{len(values):,} {nouns}"


def _cautions(
    trace: Trace, summary: Summary | None, bin_widths: dict[str, int], stoppage: Stoppage | None
) -> Iterator[Notice]:
    for sentence in describe_killed(trace):
        yield "bad", "Killed:", sentence
    if trace.simulated:
        yield "warning", "Simulated GPU:", trace.simulation_caveat
        if not (stoppage and stoppage.explains_failure) and (advice := simulator_advice(trace)):
            yield "warning", "The program failed:", advice
    if origin := trace.provenance:
        yield "warning", "Imported", " ".join([origin.caveat, origin.lacking, *origin.notes])
    if bin_widths:
        yield "warning", "Aggregated:", _aggregation(trace, bin_widths)
    if summary and summary.timing and (untimed := summary.timing.describe_untimed()):
        yield "warning", "Some work has no time.", untimed
    if reason := explain_emptiness(trace):
        yield "warning", "No packets:", reason
    elif trace.window and not trace.count("packets"):
        yield "warning", "No packets:", "none was sent in this window."


def _aggregation(trace: Trace, bin_widths: dict[str, int]) -> str:
    tables = " and ".join(
        f"{trace.count(table):,} {TABLES[table].plural} in bins of {duration(width)}"
        for table, width in bin_widths.items()
    )
    has_counters = "packets" in bin_widths and trace.count("counters")
    left_out = "columns, arrows or counters" if has_counters else "columns or arrows"
    return (
        f"the timeline shows {tables}. A bin names one of its events, with its line and call if"
        f" they were recorded, but has no {left_out}. Totals and tables are exact."
        " To see each event, report a part of the trace with --window or --ranks."
    )


def _failures(trace: Trace) -> Iterator[Notice]:
    for problem in trace.problems:
        yield "bad", "Incomplete:", problem.message
    use = plugin_use(trace)
    if use.names:
        changed = f"replaced {plural(use.replaced, 'packet')} and injected {use.injected:,}"
        text = f"{', '.join(use.names)} {changed}. This page shows what the program wrote."
        yield "warning", "Plugins:", text
    for error in use.errors:
        yield "bad", "Plugin failed:", error
    for label, note in trace.labelled_notes():
        yield "warning", label, note
    for queue, error in trace.queues[["queue", "error"]].dropna().itertuples(index=False):
        yield "bad", f"Queue {queue} failed:", error
