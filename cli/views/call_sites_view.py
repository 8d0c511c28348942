"""Shows where in the program packets came from."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from rocproxy.text import plural

from .terminal import Terminal

_INDENT = 6  # of a call site that has a line to itself


def show_call_sites(terminal: Terminal, sites: pd.DataFrame, top: int | None) -> None:
    """Print the `top` rows of `call_sites`, if it has any."""
    if sites.empty:
        return
    shown, others = sites.iloc[:top], sites.iloc[top or len(sites) :]
    table = shown[["packets", "barriers"]].dropna(axis="columns").rename(columns=str.capitalize)
    names = [*shown["site"].fillna("no frame of the program")]
    table = table.assign(Call=shown["api"])
    terminal.table(table, names=names, title="Call site", fit=terminal.kernel)
    packets = plural(int(others["packets"].sum()), "packet")
    terminal.more(len(others), "call site", f", with {packets}")


def call_site_lines(terminal: Terminal, packet: dict[str, Any]) -> Iterator[str]:
    """Yield the line that goes under a packet that has a `site`."""
    start = "   " if pd.isna(packet["api"]) else f"    by {packet['api']}"
    yield from terminal.wrap(f"{start} at {terminal.kernel(packet['site'], _INDENT)}")
