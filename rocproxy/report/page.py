"""Joins the data, the styles and the scripts into one HTML page."""

import base64
import hashlib
import html
import os
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from rocproxy.analysis.summary.totals import Summary, summarize
from rocproxy.errors import RocproxyError
from rocproxy.report import heading
from rocproxy.report.names import Names
from rocproxy.report.overview import collect_overview, kernel_table
from rocproxy.report.packing import pack
from rocproxy.report.tracks import MAX_ROWS, collect_timeline
from rocproxy.trace import Trace
from rocproxy.trace.files import store

_STYLES = ("theme", "page", "timeline")
# They share one scope. A file's top level may use only the files before it.
_SCRIPTS = (
    *("dom", "theme", "format", "unpack", "table", "overview", "sections", "heat_map"),
    *("shmem", "scene", "painter", "ruler", "inspector", "controls", "timeline", "main"),
)

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src '{style_hash}'; script-src '{script_hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title} - rocproxy</title>
<style>{style}</style>
</head>
<body>
<main><noscript>This report needs JavaScript.</noscript>
<p class="muted">Opening the report. If this line stays, the file is cut short.</p></main>
{blocks}
<script>{script}</script>
</body>
</html>
"""


def write_report(
    trace: Trace,
    path: str | os.PathLike[str],
    *,
    max_rows: int = MAX_ROWS,
    on_progress: Callable[[int], None] = lambda _: None,
) -> list[str]:
    """Write `trace` as one HTML file that needs no network. Return the tables it aggregated.

    Those are the ones with over `max_rows` rows. `on_progress` is told how many packets have been
    dealt with so far.
    """
    total, file = trace.count("packets"), Path(path)
    if file.exists() and not file.is_file():
        raise RocproxyError(
            f"Cannot write {file}: it is not a plain file. Name one, as report.html."
        )
    with store.replacing(file.resolve()) as hidden:
        # Try the path now, so that a wrong one fails before the slow part. The file is removed
        # again, so that a run that is killed leaves nothing behind.
        hidden.touch()
        hidden.unlink()
        summary = summarize(trace, lambda done: on_progress(done // 2))
        page, aggregated = render(
            trace, summary, max_rows, lambda done: on_progress((total + done) // 2)
        )
        try:
            hidden.write_text(page, encoding="utf-8")
        except BaseException:
            hidden.unlink(missing_ok=True)
            raise
    return aggregated


def render(
    trace: Trace,
    summary: Summary | None,
    max_rows: int | None,
    on_progress: Callable[[int], None] = lambda _: None,
    framed: bool = False,
) -> tuple[str, list[str]]:
    """Return a page, and the tables that it aggregates.

    It has an overview if given a `summary`, and a timeline if given `max_rows`. A `framed` page
    is for an iframe, which it fits to its height.
    """
    names, timeline = Names(), None
    content: dict[str, Any] = {"framed": framed}
    if summary:
        # The busiest kernels come first, so that their colours differ.
        for kernel in kernel_table(summary)["kernel"].dropna().head(100):
            names.number(kernel, kernel=True)
    if max_rows is not None:
        findings = summary.findings if summary else None
        timeline = collect_timeline(trace, names, findings, max_rows, on_progress)
    tables, widths = (dict(timeline.tables), timeline.bin_widths) if timeline else ({}, {})
    if timeline:
        content["timeline"] = timeline.content | heading.timeline_heading(trace, widths)
    if summary:
        depths = timeline.peak_depths if timeline else {}
        content["overview"], traffic = collect_overview(trace, summary, names, depths)
        tables |= traffic
    content |= {"heading": heading.heading(trace, summary, widths), "names": names.content()}
    blocks = {"main": pack(content, tables), **(timeline.blocks if timeline else {})}
    return _join(heading.title(trace), blocks), [*widths]


def _join(title: str, blocks: dict[str, str]) -> str:
    style = _assets(_STYLES, "css")
    script = f'"use strict";\n{_assets(_SCRIPTS, "js")}'
    return _PAGE.format(
        title=html.escape(title),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        blocks="\n".join(
            f'<script type="text/plain" id="block-{name}">{block}</script>'
            for name, block in blocks.items()
        ),
    )


def _assets(names: tuple[str, ...], suffix: str) -> str:
    folder = files("rocproxy.report") / "assets"
    return "\n".join((folder / f"{name}.{suffix}").read_text("utf-8") for name in names)


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
