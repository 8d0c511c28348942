"""The summary's parts on HIP's calls: time by function, graphs, streams and memory."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from rocproxy.analysis.calls.answers import Answers
from rocproxy.text import duration, first_few, listed, plural, shorten_site, size
from rocproxy.trace import Trace
from rocproxy.trace.tables.calls import RCCL_PREFIX

from ..terminal import Terminal, spelled

_MOST_SITES = 5
_ROOMY = 100  # the terminal width from which details are shown
_WORK = {
    "kernels": "Kernels",
    "graph_launches": "Graphs",
    "copies": "Copies",
    "fills": "Fills",
    "records": "Events",
    "waits": "Waits",
    "callbacks": "Callbacks",
    "synchronizations": "Syncs",
}
# What it takes to make a graph, by how the function's name begins.
_PREPARATIONS = {
    "hipStreamEndCapture": "capture",
    "hipGraphInstantiate": "instantiation",
    "hipGraphExecUpdate": "update",
}


def show_calls(terminal: Terminal, answers: Answers) -> None:
    """Print HIP's version and the number of its calls, and then RCCL's, if there are any."""
    apis, sent = answers.apis, answers.collectives
    is_rccl = _is_rccl(apis)
    if not is_rccl.all():
        versions = [f"version {', '.join(answers.hip_versions)}"] if answers.hip_versions else []
        _show_count(terminal, "HIP:", versions, apis[~is_rccl], [])
    if is_rccl.any():
        total = f"of which {sent['calls'].sum():,} communicate {size(int(sent['bytes'].sum()))}"
        _show_count(terminal, "RCCL:", [], apis[is_rccl], [total])


def _is_rccl(apis: pd.DataFrame) -> "pd.Series[bool]":
    return pd.Series([api.startswith(RCCL_PREFIX) for api in apis["api"]], apis.index, bool)


def _show_count(
    terminal: Terminal, label: str, before: list[str], apis: pd.DataFrame, after: list[str]
) -> None:
    said = [*before, plural(int(apis["calls"].sum()), "call"), *after]
    for column, words in (("failed", "failed"), ("unfinished", "never returned")):
        if len(names := apis["api"][apis[column] > 0]):
            said.append(f"{apis[column].sum():,} {words} ({first_few(names, len(names), 3)})")
    terminal.sentence(f"{', '.join(said)}.", label=label, style="bold")


def show_unseen(terminal: Terminal, answers: Answers) -> None:
    """Print how many packets have no call, and why."""
    unseen = answers.unseen
    if len(unseen):
        causes = " ".join(
            f"{plural(packets, 'packet')} {reason}."
            for packets, reason in zip(unseen["packets"], unseen["reason"], strict=True)
        )
        style = "bold yellow" if len(answers.apis) and unseen["dispatches"].any() else "bold"
        terminal.sentence(causes, label="Call not seen:", style=style)


def show(terminal: Terminal, trace: Trace, answers: Answers, top: int | None) -> None:
    """Print each table that has something to say, with at most `top` rows."""
    _show_apis(terminal, answers.apis, top)
    _show_collectives(terminal, answers.collectives, top)
    _show_streams(terminal, trace, answers.streams, top)
    _show_graphs(terminal, answers.graphs, answers.apis)
    # A process that still runs, or was killed, has had no chance to free its memory.
    have_exited = all(row["ending"] == "exited" for row in trace.rows("processes", ["ending"]))
    held = "Never freed" if have_exited else "Still held"
    _show_memory(terminal, trace, answers.memory, held, top)
    _show_never_freed(terminal, answers.never_freed, held, top and min(top, _MOST_SITES))


def owner_columns(trace: Trace, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a table with the rank or the pid of each row, or with no column for one process."""
    if trace.count("processes") < 2:
        return rows[[]].copy()
    name, heading = ("rank", "Rank") if rows["rank"].notna().any() else ("pid", "PID")
    return rows[[name]].set_axis([heading], axis="columns")


def _show_apis(terminal: Terminal, apis: pd.DataFrame, top: int | None) -> None:
    shown = apis.iloc[:top]
    if shown.empty:
        return
    table = pd.DataFrame({"Calls": shown["calls"]})
    if terminal.width >= _ROOMY:
        _add_if_any(table, "{:,}".format, Captured=shown["captured"])
    _add(table, duration, Total=shown["total_ns"], Mean=shown["mean_ns"], Max=shown["max_ns"])
    if terminal.width >= _ROOMY:
        _add_if_any(table, duration, Blocking=shown["blocked_ns"])
    _add_if_any(table, "{:,}".format, Packets=shown["packets"])
    title = "HIP or RCCL function" if _is_rccl(shown).any() else "HIP function"
    terminal.table(table, names=[*shown["api"]], title=title)
    terminal.more(len(apis) - len(shown), "function")


def _show_collectives(terminal: Terminal, sent: pd.DataFrame, top: int | None) -> None:
    shown = sent.iloc[:top]
    if shown.empty:
        return
    table = pd.DataFrame({"Calls": shown["calls"]})
    _add(table, size, Bytes=shown["bytes"])
    table["Communicator"] = shown["communicator"].fillna("unknown")
    _add(table, str, Ranks=shown["comm_size"])
    terminal.table(table, names=[*shown["operation"]], title="RCCL operation")
    terminal.more(len(sent) - len(shown), "operation")


def _show_streams(terminal: Terminal, trace: Trace, streams: pd.DataFrame, top: int | None) -> None:
    counts = streams[["launches", *_WORK]].drop(columns="synchronizations")
    work = counts.fillna(0).astype("int64").sum(axis="columns")
    used = streams[work > 0]
    if not used["stream"].any():
        return  # The other tables say all there is about a program that has only the null stream.
    shown = used.loc[work[used.index].nlargest(top or len(used)).index].sort_index()
    table = owner_columns(trace, shown).assign(Stream=shown["stream"].astype(str))
    if len({gpu for gpus in used["gpus"] for gpu in gpus}) > 1:
        table["GPU"] = shown["gpus"].map(listed)
    table["On queue"] = shown["queues"].map(listed)
    if shown["kernels"].hasnans:
        table["Launches"] = shown["launches"]
    _add_if_any(table, "{:,}".format, **{title: shown[name] for name, title in _WORK.items()})
    if terminal.width >= _ROOMY:
        _add_if_any(table, size, Copied=shown["copied_bytes"])
    _add_if_any(table, duration, **{"Kernel time": shown["kernel_ns"]})
    names = [*shown["kernel"].fillna("-")] if shown["kernel"].notna().any() else []
    terminal.table(table, names=names, title="Most launched")
    terminal.more(len(used) - len(shown), "stream")


def _show_graphs(terminal: Terminal, graphs: pd.DataFrame, apis: pd.DataFrame) -> None:
    prepared = []
    for start, noun in _PREPARATIONS.items():
        own = apis[[api.startswith(start) for api in apis["api"]]] if len(apis) else apis
        if len(own):
            time = "" if noun == "capture" else f" ({duration(own['total_ns'].sum())})"
            prepared.append(plural(int(own["calls"].sum()), noun) + time)
    if graphs.empty or not (prepared or graphs["calls"].iloc[0]):
        return
    table = graphs[["launched", "calls", "kernels", "packets", "doorbells"]]
    table = table.dropna(axis="columns").rename(columns=str.capitalize)
    # The first launch of a kernel can load its code, and outweigh all the others in a mean.
    kernels = graphs["kernels"].mask(graphs["kernels"].fillna(0) == 0)
    each = graphs["median_ns"] * graphs["calls"] / kernels
    _add(table, duration, **{"Host time": graphs["host_ns"], "Median call": graphs["median_ns"]})
    if terminal.width >= _ROOMY and each.notna().any():
        _add(table, duration, **{"Per kernel": each})
    terminal.table(table)
    if prepared:
        terminal.sentence(f"  To make the graphs: {', '.join(prepared)}.")


def _show_memory(
    terminal: Terminal, trace: Trace, memory: pd.DataFrame, held: str, top: int | None
) -> None:
    if memory.empty:
        return
    sizes = memory["peak_bytes"].fillna(memory["allocated_bytes"]).fillna(0)
    shown = memory.loc[sizes.nlargest(top or len(memory)).index].sort_index()
    table = owner_columns(trace, shown)
    table["Memory"] = [_place(*place) for place in zip(shown["memory"], shown["gpu"], strict=True)]
    table["Allocations"] = shown["allocations"]
    _add(table, size, Total=shown["allocated_bytes"], Largest=shown["largest_bytes"])
    if shown["never_freed"].notna().any():
        _add(table, size, Peak=shown["peak_bytes"])
        table[held] = [
            _left(*one)
            for one in zip(shown["never_freed"], shown["never_freed_bytes"], strict=True)
        ]
    terminal.table(table)
    terminal.more(len(memory) - len(shown), "row")
    if shown["never_freed"].isna().any():
        terminal.sentence("  The peak and what is never freed are known only with every call.")


def _show_never_freed(terminal: Terminal, left: pd.DataFrame, held: str, top: int | None) -> None:
    if left["site"].isna().all():
        return
    # The ranks of a job mostly allocate at the same sites.
    groups = left.fillna({"site": "no frame of the program"}).groupby(["api", "site"], sort=False)
    sites = groups[["allocations", "bytes"]].sum(min_count=1).reset_index()
    shown = sites.sort_values("bytes", ascending=False, kind="stable").iloc[:top]
    table = pd.DataFrame({held: spelled(shown["bytes"], size)}, shown.index)
    terminal.table(
        table.assign(Allocations=shown["allocations"], Call=shown["api"]),
        names=[*shown["site"]],
        title="Call site",
        fit=lambda site, used: shorten_site(site, max(terminal.width - used, 16)),
    )
    terminal.more(len(sites) - len(shown), "call site")


def _place(memory: str, gpu: Any) -> str:
    if not pd.isna(gpu):
        return f"GPU {gpu}"
    return {"pinned": "pinned host", "device": "GPU unknown"}.get(memory, memory)


def _left(count: Any, bytes_: Any) -> str:
    if pd.isna(count):
        return "-"
    return f"{count:,}" if pd.isna(bytes_) or not count else f"{size(bytes_)} in {count:,}"


def _add(table: pd.DataFrame, spell: Callable[[Any], str], **columns: "pd.Series[Any]") -> None:
    for heading, values in columns.items():
        table[heading] = spelled(values, spell)


def _add_if_any(
    table: pd.DataFrame, spell: Callable[[Any], str], **columns: "pd.Series[Any]"
) -> None:
    """Add the columns that have more than zeros and nulls."""
    _add(table, spell, **{heading: one for heading, one in columns.items() if one.any()})
