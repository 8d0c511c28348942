"""Writes a platform's counts into a baseline, and leaves the rest of the file as people made it."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from rocproxy.analysis.counts import split
from rocproxy.errors import BaselineError, TraceError
from rocproxy.gate import keys
from rocproxy.gate.baseline.document import Document, TablePath, as_toml
from rocproxy.gate.baseline.model import FORMAT_VERSION, LATER, Baseline, Bounds, Expected, Section
from rocproxy.gate.baseline.reader import (
    KERNEL_TABLES,
    SECTION_TABLES,
    SHAPES,
    TABLES_OF_COUNTS,
    WORK,
)
from rocproxy.gate.counting.places import Amount, PlaceTable
from rocproxy.gate.platform import COMPUTING
from rocproxy.text import printable
from rocproxy.trace.files.store import replacing
from rocproxy.trace.steps.request import Numbers, StepsLike

_LONGEST_COMMENT = 160

_HEAD = f"""\
# What the program sends to the GPU. `rocproxy check` fails when a count changes.
# `rocproxy baseline` updates the counts, and keeps your edits and comments.
format = {FORMAT_VERSION}
{{range}}ignore = []  # such as "kernels.debug_*"

[tolerance]  # such as "calls.hipMalloc" = 2, or "bytes.*" = "5%"

[ceiling]  # such as "copies.device_to_host" = 4
"""
_HEADER_COMMENTS = {
    "occurrences": "the steps after the first, and the gaps between them",
    SHAPES: "added up over each kernel's launches",
    WORK: "what each kernel's launches did, added up; `waits` is not gated",
    "streams": "how many streams are alike, and what each did",
    "sites": "not gated: it tells where a change is",
    "after": "not gated: what follows each kernel, to tell where a change is",
}

_Tables = dict[TablePath, dict[str, Any]]


def new_baseline(range_name: str | None, steps: "StepsLike | None" = None) -> Baseline:
    """Return a baseline with no section."""
    line = ""
    if range_name is not None:
        line = f"range = {as_toml(range_name)}  # counts are per occurrence\n"
    numbers = None if steps is None else Numbers.of(steps)
    if numbers is not None:
        if range_name is None:
            raise BaselineError("--steps needs --range, with the name of the steps' range.")
        line += f'steps = "{numbers}"\n'
    return Baseline(_HEAD.format(range=line), range_name, numbers)


def write_section(
    file: Path, baseline: Baseline, section: Section, kernels: Mapping[str, str]
) -> None:
    """Replace or add the section for a platform, and save the file in today's format."""
    document = Document(baseline.text)
    document.set((), "format", FORMAT_VERSION)
    if baseline.has_other_steps:
        document.set((), "steps", str(baseline.steps))
    for other in baseline.sections.values():
        if ("stack", other.label) not in document.paths():
            raise BaselineError(
                f"Cannot update {file}. Write stack.{other.label} as a table with its own header."
            )
        if other.format != FORMAT_VERSION:
            document.set(("stack", other.label), "format", other.format)
    if old := baseline.sections.get(section.platform):
        path = ("stack", old.label)
    else:
        paths = (("stack", f"{section.label}-{n}" if n > 1 else section.label) for n in count(1))
        path = next(path for path in paths if path not in document.paths())
        document.add_table(path, after=None)
    # A table that was written on one line is written anew.
    for name, value in {**_identity(section), **dict.fromkeys(SECTION_TABLES)}.items():
        document.set(path, name, value)
    _write_tables(document, path, _tables_of(section), kernels)
    _save(file, str(document))


def _identity(section: Section) -> dict[str, object]:
    platform = section.platform
    return {
        "runtime": platform.runtime,
        "gpu": platform.gpu,
        "simulator": platform.simulator,
        **dict.fromkeys(COMPUTING),
        **platform.computing,
        "source": platform.source or None,
        "switches": [*platform.switches] or None,
        "ranks": section.ranks if section.ranks != 1 else None,
        "lacks": sorted(section.lacks) or None,
        "format": None,
    }


def _write_tables(
    document: Document, section: TablePath, tables: _Tables, kernels: Mapping[str, str]
) -> None:
    for path in document.paths():
        if path[:2] == section and path[2:] and path[2:] not in tables:
            document.remove_table(path)
    previous = section
    for own, values in tables.items():
        path, comments = (*section, *own), {}
        if path not in document.paths():
            document.add_table(path, previous, _HEADER_COMMENTS.get(own[0], ""))
        if own[-1] == "kernels":
            comments = {
                one: _comment(kernels[one]) for one in values if kernels.get(one, one) != one
            }
        document.replace(path, values, comments)
        previous = path


def _tables_of(section: Section) -> _Tables:
    """Return the tables of a section that are not empty, in the file's order."""
    tables = _count_tables(section.shared, ())
    for rank, own in sorted(section.by_rank.items()):
        tables |= _count_tables(own, ("rank", str(rank)))
    is_single = all(LATER[""] not in own for own in (section.shared, *section.by_rank.values()))
    for name, places in (("sites", section.sites), ("after", section.after)):
        if places:
            tables[name,] = _places(places, is_single)
    return tables


def _count_tables(counts: Mapping[str, Expected], prefix: TablePath) -> _Tables:
    found: defaultdict[TablePath, dict[str, Any]] = defaultdict(dict)
    for key, expected in counts.items():
        scope = ("between",) if keys.scope_of(key) else ()
        group, name = split(keys.unscoped(key))
        if table := next((one for one, its in KERNEL_TABLES.items() if group in its), None):
            found[*scope, table].setdefault(name, {})[group] = _value(expected)
        else:
            found[*scope, group][name] = _value(expected)
    paths = [(*scope, name) for scope in ((), ("between",)) for name in TABLES_OF_COUNTS]
    return {(*prefix, *path): found[path] for path in paths if path in found}


def _value(expected: Expected) -> Any:
    parts: dict[str, Any] = {"usual": _bounds((expected.low, expected.high))}
    if expected.first is not None:
        parts["first"] = _bounds(expected.first)
    if expected.least < expected.low:
        parts["least"] = expected.least
    if expected.most > expected.high:
        parts["most"] = expected.most
    if expected.departs not in (None, (0, 0)):
        parts["departs"] = _bounds(expected.departs or (0, 0))
    if expected.early:
        parts["early"] = expected.early
    if expected.total is not None:
        parts["total"] = expected.total
    return parts if len(parts) > 1 else parts["usual"]


def _bounds(bounds: Bounds) -> int | list[int]:
    return bounds[0] if bounds[0] == bounds[1] else [*bounds]


def _places(places: PlaceTable, is_single: bool) -> dict[str, Any]:
    def value(amount: Amount) -> Any:
        first, later = (int(one) if one == int(one) else one for one in amount)
        return first if is_single or first == later else [first, later]

    return {
        place: {what: value(amount) for what, amount in amounts.items() if amount}
        for place, amounts in places.items()
    }


def _comment(name: str) -> str:
    text = printable(name)
    return f"{text[:_LONGEST_COMMENT]}..." if len(text) > _LONGEST_COMMENT else text


def _save(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file.resolve()) as partial:
            partial.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BaselineError(f"Cannot write the baseline {file}: {error.strerror}.") from None
    except TraceError as error:
        raise BaselineError(str(error)) from None
