"""Shows what rocSHMEM did: in one line after a run, in full, or as JSON."""

import json
import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from rocproxy.analysis.peers import PES
from rocproxy.analysis.shmem import ShmemSummary, count_pes, summarize_shmem
from rocproxy.analysis.shmem.notes import backends, bypass
from rocproxy.analysis.shmem.summary import COMMANDS
from rocproxy.text import duration, plural, size
from rocproxy.trace import Trace
from rocproxy.trace.tables import shmem_commands as commands

from .progress import Progress
from .terminal import Terminal, plain, spelled
from .trust_view import show_problems, show_simulation, trust_facts

_ROWS = 10
_BAR = 30
_BESIDE_A_BAR = 30
_MOST_COLUMNS = 16
_ORDER = (
    *(*commands.PUTS, *commands.GETS, *commands.ORDERING, *commands.ATOMICS),
    *(*commands.COLLECTIVES, *commands.WAITS),
)


def count(trace: Trace) -> ShmemSummary:
    """Summarize a trace, with progress if that takes long."""
    with Progress("Counting commands", trace.count("shmem")) as progress:
        return summarize_shmem(trace, progress.update)


def as_json(trace: Trace, summary: ShmemSummary) -> str:
    """Return the whole summary as one JSON object."""
    facts = {"path": str(trace.path), **trust_facts(trace), "pes": count_pes(trace)}
    return json.dumps(facts | vars(summary), default=plain, indent=2)


def show_line(terminal: Terminal, trace: Trace, counters: pd.DataFrame) -> None:
    """Print what a summary says of rocSHMEM, and of the peers' memory in `Summary.counters`."""
    if rows := trace.count("shmem"):
        text = f"{plural(rows, 'operation')} of {_who(trace)}. See `rocproxy shmem`."
        terminal.sentence(f"{text} {bypass(trace) or ''}".rstrip(), label="rocSHMEM:", style="bold")
    elif count_pes(trace):
        text = bypass(trace) or f"no command or host call was recorded of {_who(trace)}."
        terminal.sentence(text, label="rocSHMEM:", style="bold yellow")
    own = counters[counters["origin"] != "runtime"].filter(like="peer_")
    _show_accesses(terminal, own.rename(columns=lambda name: name[5:]), " See `rocproxy shmem`.")


def _show_accesses(terminal: Terminal, accesses: pd.DataFrame, ending: str = "") -> None:
    reads, writes, atomics = (int(accesses[name].sum()) for name in ("reads", "writes", "atomics"))
    if reads or writes or atomics:
        read, written = (
            size(int(accesses[name].sum())) for name in ("bytes_read", "bytes_written")
        )
        text = (
            f"{plural(reads, 'read')} of {read}, {plural(writes, 'write')} of {written} and "
            f"{plural(atomics, 'atomic')} by kernels.{ending}"
        )
        terminal.sentence(text, label="Peers' memory:", style="bold")


def show(terminal: Terminal, trace: Trace, summary: ShmemSummary) -> None:
    """Print the findings and every table."""
    terminal.sentence(_overview(trace, summary), label="rocSHMEM:", style="bold")
    _show_accesses(terminal, summary.accesses)
    show_problems(terminal, trace)
    show_simulation(terminal, trace)
    for note in summary.notes:
        terminal.sentence(note, label="Not seen:", style="bold yellow")
    for finding in summary.findings:
        terminal.blank()
        terminal.sentence(finding.evidence, label=f"{finding.title}:", style="bold yellow")
        terminal.sentence(finding.advice, label="  Try:", style="bold")
    sections = [_operations, _traffic, _accesses, _collectives, _sizes, _latency, _rings, _kernels]
    for section in [_traffic, _accesses] if summary.operations.empty else sections:
        section(terminal, summary)
    if summary.commands and not trace.timed:
        terminal.blank()
        terminal.sentence("To tie commands to kernels, record with --timing.")


def _who(trace: Trace) -> str:
    layouts = ", ".join(trace.processes["shmem_layout"].dropna().unique())
    names = ", ".join(backends(trace))
    detail = f" (layout {layouts})" if layouts else f" ({names} backend)" if names else ""
    return plural(count_pes(trace), "PE") + detail


def _overview(trace: Trace, summary: ShmemSummary) -> str:
    if "shmem" in trace.lacks:
        return f"{trace.imported} does not see its commands. Record with `rocproxy trace`."
    if count_pes(trace):
        device, host = plural(summary.commands, "device command"), summary.host_calls
        return f"{device} and {plural(host, 'host call')} of {_who(trace)}."
    if any(launch.features.get("shmem") is False for launch in trace.launches):
        return "not recorded, because of --no-shmem."
    return "no process of this trace was seen to use it."


def _section(terminal: Terminal, title: str, remark: str, table: pd.DataFrame) -> None:
    if len(table):
        terminal.blank()
        terminal.sentence(remark, label=title, style="bold")
        terminal.table(table, gap=False)


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sort device before host, and commands as rocSHMEM's statistics do."""
    places = {name: at for at, name in enumerate(_ORDER)}
    ranked = table.assign(place=table["command"].map(places))
    return ranked.sort_values(["source", "place"], kind="stable").drop(columns="place")


def _sizes_or_none(values: "pd.Series[Any]") -> list[str]:
    return spelled(values.where(values > 0), size)


def _operations(terminal: Terminal, summary: ShmemSummary) -> None:
    keys = ["source", "command"]
    counts = summary.operations.set_index([*keys, "pe"])["count"].unstack(fill_value=0)
    totals = summary.operations.groupby(keys)[["count", "bytes"]].sum()
    if len(counts.columns) <= _columns_that_fit(terminal, 50, len(f"{counts.max().max():,}")):
        spread = counts.add_prefix("PE ")
    else:
        extremes = {"Least": counts.min(axis=1), "Most": counts.max(axis=1)}
        spread = pd.DataFrame(extremes | {"Most at PE": counts.idxmax(axis=1)})
    rows = _in_order(totals.join(spread).reset_index())
    rows["bytes"] = _sizes_or_none(rows["bytes"])
    table = rows.rename(columns={name: name.capitalize() for name in (*keys, "count", "bytes")})
    _section(terminal, "Operations", "by the PE that asked", table)


def _columns_that_fit(terminal: Terminal, used: int, cell_width: int) -> int:
    return min(max((terminal.width - used) // (max(cell_width, 5) + 2), 2), _MOST_COLUMNS)


def _traffic(terminal: Terminal, summary: ShmemSummary) -> None:
    for (source, between), traffic in summary.traffic.groupby(["source", "between"], sort=False):
        remark = f"between {between}, from memory accesses: writes, atomics, and reads"
        if source == COMMANDS:
            remark = "between PEs: puts, atomics, and gets"
        idle = summary.operations["pe"] if between == PES else ()
        pes = sorted({*idle, *traffic["sender"], *traffic["receiver"]})
        _matrices(terminal, traffic, pes, f"{remark} in the direction of their data")


def _matrices(terminal: Terminal, traffic: pd.DataFrame, pes: list[int], remark: str) -> None:
    # With many PEs, neighbours share a row and a column.
    step = math.ceil(len(pes) / _columns_that_fit(terminal, 12, 9))
    blocks = [pes[at : at + step] for at in range(0, len(pes), step)]
    names = [f"{block[0]}-{block[-1]}" if len(block) > 1 else str(block[0]) for block in blocks]
    places = {pe: at // step for at, pe in enumerate(pes)}
    cells = traffic.groupby([traffic["sender"].map(places), traffic["receiver"].map(places)])
    spellings: dict[str, Callable[[Any], str]] = {"messages": "{:,.0f}".format, "bytes": size}
    for measure, spell in spellings.items():
        matrix = cells[measure].sum().unstack().reindex(range(len(names)))
        matrix = matrix.reindex(columns=range(len(names)))
        columns = {f"to {name}": spelled(matrix[at], spell) for at, name in enumerate(names)}
        table = pd.DataFrame({"From": names} | columns)
        _section(
            terminal, measure.capitalize(), remark if measure == "messages" else "of those", table
        )
    if step > 1:
        top = traffic.nlargest(_ROWS, ["bytes", "messages"]).drop(columns=["source", "between"])
        table = top.assign(bytes=spelled(top["bytes"], size))
        table = table.set_axis(["From", "To", "Messages", "Bytes"], axis=1)
        _section(terminal, "Busiest pairs", f"of {len(traffic):,}; --json has them all", table)


def _accesses(terminal: Terminal, summary: ShmemSummary) -> None:
    accesses = summary.accesses
    moved = accesses[["bytes_read", "bytes_written", "atomic_bytes"]].sum(axis=1)
    shown = accesses.loc[moved.nlargest(_ROWS).index].reset_index(drop=True)
    if shown.empty:
        return
    nouns = shown["between"].str.removesuffix("s") + " "
    columns = {
        "By": nouns + shown["pe"].astype(str),
        "Peer": (nouns + shown["peer"].astype(str)).where(shown["peer"].notna(), "untraced"),
        "Reads": shown["reads"],
        "Read": _sizes_or_none(shown["bytes_read"]),
        "Writes": shown["writes"],
        "Written": _sizes_or_none(shown["bytes_written"]),
        "Atomics": shown["atomics"],
    }
    names = [*shown["kernel"].fillna("a kernel with no name")]
    terminal.table(pd.DataFrame(columns), names=names, title="Kernel that accessed the peer")
    terminal.more(len(accesses) - len(shown), "row", "; --json has them all")


def _collectives(terminal: Terminal, summary: ShmemSummary) -> None:
    rows = _in_order(summary.collectives)
    table = rows.assign(bytes=_sizes_or_none(rows["bytes"]))
    table = table.set_axis(["Source", "Command", "PEs", "Count", "Bytes"], axis=1)
    _section(terminal, "Collectives", "summed over PEs, and not part of the traffic", table)


def _sizes(terminal: Terminal, summary: ShmemSummary) -> None:
    sizes = summary.sizes
    both = sizes["puts"] + sizes["gets"]
    longest = min(_BAR, max(terminal.width - _BESIDE_A_BAR, 1))
    bars = ["#" * math.ceil(longest * count / both.max()) for count in both]
    columns = {"Up to": spelled(sizes["up_to"], size), "Puts": sizes["puts"], "Gets": sizes["gets"]}
    _section(terminal, "Sizes", "of puts and gets", pd.DataFrame(columns | {"": bars}))


def _latency(terminal: Terminal, summary: ShmemSummary) -> None:
    for source, title, steps in (
        ("device", "Proxy latency", {"wait": "pickup to submit", "run": "submit to completion"}),
        ("host", "Host calls", {"run": "call to return"}),
    ):
        rows = _in_order(summary.latency[summary.latency["source"] == source])
        known = {step: text for step, text in steps.items() if rows[f"{step}_count"].any()}
        columns = {"Command": rows["command"].tolist()}
        for step in known:
            for field in ("mean", "max"):
                times = rows[f"{step}_{field}_ns"]
                columns[f"{field.capitalize()} {step}"] = spelled(times, duration)
        remark = ", ".join(f"{step}: {text}" for step, text in known.items())
        hint = "" if "run" in known else "; completion needs --shmem-api and a symbol table"
        _section(terminal, title, f"({remark}{hint})", pd.DataFrame(columns))


def _rings(terminal: Terminal, summary: ShmemSummary) -> None:
    rings = summary.rings.nlargest(_ROWS, ["unsubmitted", "peak_backlog"]).sort_index()
    table = rings.set_axis(["PE", "Ring", "Commands", "Mean", "Peak", "Never submitted"], axis=1)
    if not rings["unsubmitted"].any():
        table = table.iloc[:, :-1]
    _section(terminal, "Backlog", "(picked up and not yet submitted, at each pickup)", table)
    terminal.more(len(summary.rings) - len(rings), "ring", ", with no higher peak")


def _kernels(terminal: Terminal, summary: ShmemSummary) -> None:
    shown = summary.kernels.head(_ROWS)
    if len(shown):
        table = pd.DataFrame(
            {"Commands": shown["commands"], "Bytes": _sizes_or_none(shown["bytes"])}
        )
        names = [*shown["kernel"].fillna("none, or more than one")]
        terminal.table(table, names=names, title="Kernel that ran at the pickup")
    terminal.more(len(summary.kernels) - len(shown), "kernel")
