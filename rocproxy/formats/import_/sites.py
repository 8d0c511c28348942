"""Makes the table `stacks` from a source's frames, and gives each row its call site."""

from collections import defaultdict

import pandas as pd

from rocproxy.formats.import_.reading import ImportedProcess
from rocproxy.trace.sites import roles
from rocproxy.trace.sites.roles import Source


def add_sites(process: ImportedProcess) -> None:
    """Choose each stack's site as a recording does, for the calls, packets and copies with it."""
    if not len(process.stacks):
        return
    given = process.stacks.sort_values(["stack", "frame"], ignore_index=True)
    described = given.drop(columns=["stack", "frame"]).astype(object)
    distinct = described.drop_duplicates()
    # Both number the distinct frames in the order of their first appearance.
    codes = described.groupby(list(described), dropna=False, sort=False).ngroup().to_numpy()
    cells = distinct.where(distinct.notna(), None).itertuples(index=False)
    frames = [_frame(**dict(zip(distinct.columns, row, strict=True))) for row in cells]
    stacks: defaultdict[int, list[roles.Frame]] = defaultdict(list)
    for stack, code in zip(given["stack"].tolist(), codes.tolist(), strict=True):
        stacks[stack].append(frames[code])
    columns = pd.DataFrame([frame.columns for frame in frames]).take(codes).set_axis(given.index)
    process.stacks = given[["stack", "frame"]].join(columns)
    chosen = {stack: site for stack, own in stacks.items() if (site := roles.call_site(own))}
    sites = pd.DataFrame(
        [vars(site.source) | {"site": site.site()} for site in chosen.values()],
        pd.Index(list(chosen), dtype="Int64"),
        ["site", "function", "file", "line"],
    ).astype({"site": "category", "function": "category", "file": "category", "line": "Int64"})
    for rows in (process.calls, process.packets, process.copies):
        if "stack" in rows:
            rows[sites.columns] = sites.reindex(rows["stack"].astype("Int64")).set_axis(rows.index)


def _frame(
    function: str | None = None,
    file: str | None = None,
    line: int | None = None,
    role: str | None = None,
    language: str | None = None,
) -> roles.Frame:
    source = Source(function, file, None if line is None else int(line))
    path, is_python = file or "", language != "native"
    role = role or (roles.python_role(path) if is_python else roles.native_role("", source, False))
    return roles.Frame(path, 0, source, role, is_python)
