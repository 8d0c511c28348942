"""Writes a platform's counts into a baseline, and leaves the rest of the file as people made it."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Comment, Table

from rocproxy.analysis.counts import GROUPS, split
from rocproxy.errors import BaselineError, TraceError
from rocproxy.gate.baseline.model import FORMAT_VERSION, Baseline, Expected, Section
from rocproxy.gate.platform import Platform
from rocproxy.text import printable
from rocproxy.trace.files.store import replacing
from rocproxy.trace.steps.request import Numbers, StepsLike

_LONGEST_COMMENT = 160

_HEAD = f"""\
# What the program sends to the GPU. `rocproxy check` fails when a count changes.
# `rocproxy baseline` updates the counts, and keeps your edits and comments.
format = {FORMAT_VERSION}
{{range}}ignore = []  # such as "kernels.debug_*"

[tolerance]  # such as "kinds.barrier_*" = 2, or "bytes.*" = "5%"

[ceiling]  # such as "copies.device_to_host" = 4
"""


def new_baseline(range_name: str | None, steps: "StepsLike | None" = None) -> Baseline:
    """Return a baseline with no section."""
    line = ""
    if range_name is not None:
        line = f"range = {tomlkit.string(range_name).as_string()}  # counts are per occurrence\n"
    numbers = None if steps is None else Numbers.of(steps)
    if numbers is not None:
        if range_name is None:
            raise BaselineError("--steps needs --range, with the name of the steps' range.")
        line += f'steps = "{numbers}"\n'
    return Baseline(tomlkit.parse(_HEAD.format(range=line)), range_name, numbers)


def write_section(
    file: Path, baseline: Baseline, section: Section, kernels: Mapping[str, str]
) -> None:
    """Replace or add the section for a platform, and save the file."""
    sections = baseline.document.setdefault("stack", tomlkit.table(is_super_table=True))
    if old := baseline.sections.get(section.platform):
        label = old.label
    else:
        labels = (f"{section.label}-{n}" if n > 1 else section.label for n in count(1))
        label = next(label for label in labels if label not in sections)
        sections[label] = _identity(section.platform)
    table = sections[label]
    if sorted(table.get("switches", ())) != [*section.platform.switches]:
        # The file lists more variables than a trace keeps, and those may hold secrets.
        table["switches"] = [*section.platform.switches]
    if table.get("ranks", 1) != section.ranks:
        table["ranks"] = section.ranks
    if set(table.get("lacks", ())) != section.lacks:
        table["lacks"] = sorted(section.lacks)
    _write_counts(table, section.shared, kernels)
    _write_ranks(table, section, kernels)
    is_new = "after" not in table
    _write_table(table, "after", section.order, {})
    if is_new and section.order:
        table["after"].comment("not gated: what follows each kernel, to tell where a change is")
    _save(file, _spaced(tomlkit.dumps(baseline.document)))


def _identity(platform: Platform) -> dict[str, object]:
    """Return the keys by which a section is found."""
    identity: dict[str, object] = {
        "runtime": platform.runtime,
        "gpu": platform.gpu,
        "simulator": platform.simulator,
    }
    if platform.source:
        identity["source"] = platform.source
    if platform.switches:
        identity["switches"] = [*platform.switches]
    return identity


def _write_ranks(table: Table, section: Section, kernels: Mapping[str, str]) -> None:
    ranks = table.setdefault("rank", tomlkit.table(is_super_table=True))
    for rank in [rank for rank in ranks if int(rank) not in section.by_rank]:
        del ranks[rank]
    for number, own in sorted(section.by_rank.items()):
        _write_counts(ranks.setdefault(str(number), tomlkit.table(True)), own, kernels)
    if not ranks:
        del table["rank"]


def _write_counts(table: Table, counts: dict[str, Expected], kernels: Mapping[str, str]) -> None:
    for group in GROUPS:
        values = {
            split(key)[1]: _value(expected)
            for key, expected in counts.items()
            if split(key)[0] == group
        }
        _write_table(table, group, values, kernels if group == "kernels" else {})


def _value(expected: Expected) -> Any:
    usual = expected.low if expected.low == expected.high else [expected.low, expected.high]
    parts = tomlkit.inline_table()
    parts["usual"] = usual
    if expected.least < expected.low:
        parts["least"] = expected.least
    if expected.most > expected.high:
        parts["most"] = expected.most
    return parts if len(parts) > 1 else usual


def _write_table(
    parent: Table, name: str, values: Mapping[str, Any], comments: Mapping[str, str]
) -> None:
    """Make a table hold `values`, touching only the lines that differ."""
    if not values and name not in parent:
        return
    table = parent.setdefault(name, tomlkit.table())
    for key in [key for key in table if key not in values]:
        del table[key]
    added = {key for key in values if key not in table}
    for key, value in values.items():
        if key in added:
            table[key] = _commented(value, comments.get(key, key), key)
        elif table[key] != value:
            table[key] = value
    if added and isinstance(table, Table):
        parent[name] = _sorted(table, added)
    elif not values and "#" not in table.as_string():
        del parent[name]


def _commented(value: Any, comment: str, key: str) -> Any:
    item = tomlkit.item(value)
    if comment != key:
        text = printable(comment)
        if len(text) > _LONGEST_COMMENT:
            text = f"{text[:_LONGEST_COMMENT]}..."
        item.trivia.comment_ws = "  "
        item.trivia.comment = f"# {text}"
    return item


def _sorted(table: Table, added: set[str]) -> Table:
    """Return a table sorted by key. Each entry keeps the comments above it."""
    entries = []
    comments: list[Comment] = []
    for key, item in table.value.body:
        if key is not None and key.key in added:
            entries.append((key, item, list[Comment]()))
        elif key is not None:
            entries.append((key, item, comments))
            comments = []
        elif isinstance(item, Comment):
            comments.append(item)
    result = tomlkit.table()
    result.trivia.comment_ws, result.trivia.comment = table.trivia.comment_ws, table.trivia.comment
    for key, item, leading in sorted(entries, key=lambda entry: entry[0].key):
        for comment in leading:
            result.add(comment)
        result.add(key, item)
    if comments:  # These are at the end, so they belong to the next table.
        result.add(tomlkit.nl())
    for comment in comments:
        result.add(comment)
    return result


def _spaced(text: str) -> str:
    """Leave one empty line before each table, however tomlkit joined the old and the new."""
    lines: list[str] = []
    for line in text.rstrip("\n").split("\n"):
        if line.startswith("["):
            while lines[-2:] == ["", ""]:
                lines.pop()
            if lines and lines[-1] and not lines[-1].startswith("#"):
                lines.append("")
        lines.append(line)
    return "\n".join(lines) + "\n"


def _save(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file.resolve()) as partial:
            partial.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BaselineError(f"Cannot write the baseline {file}: {error.strerror}.") from None
    except TraceError as error:
        raise BaselineError(str(error)) from None
