"""Reads a baseline file. A mistake in it is an error, so that no setting is silently ignored."""

import re
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NoReturn

from rocproxy.analysis.counts import UNKNOWN_KEYS, split
from rocproxy.analysis.transfers import WITHOUT_CALLS, WITHOUT_KERNELS
from rocproxy.errors import BaselineError, RocproxyError
from rocproxy.gate import keys
from rocproxy.gate.baseline.document import as_toml
from rocproxy.gate.baseline.model import (
    FORMAT_VERSION,
    OCCURRENCES,
    STREAMS,
    Baseline,
    Bounds,
    Expected,
    Section,
)
from rocproxy.gate.counting.places import Amount, PlaceTable
from rocproxy.gate.counting.row_keys import WITHOUT_SHAPES
from rocproxy.gate.platform import COMPUTING, MODES, Platform, known_switches
from rocproxy.trace.steps.request import Numbers, StepsLike

SHAPES, WORK = "shapes", "work"
KERNEL_TABLES: dict[str, Collection[str]] = {SHAPES: keys.SHAPES, WORK: keys.WORK}
"""The tables that have a line for each kernel, and the groups on that line."""

TABLES_OF_COUNTS = (
    OCCURRENCES,
    *(group for group in keys.GROUPS if group not in (*keys.SHAPES, *keys.WORK)),
    *KERNEL_TABLES,
    STREAMS,
)
SECTION_TABLES = (*TABLES_OF_COUNTS, "between", "rank", "sites", "after")
KNOWN_LACKS = (*UNKNOWN_KEYS, WITHOUT_CALLS, WITHOUT_KERNELS)

_SETTINGS = ("format", "range", "steps", "barriers", "ignore", "tolerance", "ceiling", "stack")
_REQUIRED = ("runtime", "gpu", "simulator")
_OPTIONAL = ("switches", "source", "lacks", "ranks", "format", *COMPUTING, *SECTION_TABLES)
_PARTS = ("usual", "first", "least", "most", "departs", "early", "total")
_NAMES = {**keys.KNOWN_NAMES, OCCURRENCES: ("later", "between", "ignored_calls")}
_FIXED_KEYS = [f"{group}.{name}" for group, names in keys.KNOWN_NAMES.items() for name in names]
_BARRIERS = ("auto", "gate", "report")
_LARGEST = 2**63 - 1  # of TOML's integers


def read_baseline(
    file: Path, range_name: str | None = None, steps: "StepsLike | None" = None
) -> Baseline:
    """Read and check a file, which must be for `range_name`. `steps` replaces its own choice."""
    try:
        baseline = _baseline(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise BaselineError(f"There is no baseline {file}. `rocproxy baseline` makes it.") from None
    except OSError as error:
        raise BaselineError(f"Cannot read the baseline {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BaselineError(f"{file} is not UTF-8, which TOML requires. Save it as that.") from None
    except (ValueError, RecursionError) as error:
        raise BaselineError(f"{file} is not valid TOML: {error}") from None
    except BaselineError as error:
        raise BaselineError(f"{file}: {error}") from None
    if range_name not in (None, baseline.range):
        scope = "the whole run" if baseline.range is None else f'the range "{baseline.range}"'
        raise BaselineError(
            f'{file} is for {scope}, not for the range "{range_name}". '
            "Leave out --range, or use another file."
        )
    if steps is not None:
        if baseline.range is None:
            raise BaselineError(
                f"{file} is for the whole run. Leave out --steps, or use another file."
            )
        if baseline.steps != (numbers := Numbers.of(steps)):
            baseline.steps, baseline.has_other_steps = numbers, True
    return baseline


def _baseline(text: str) -> Baseline:
    content = tomllib.loads(text)
    version = content.get("format")
    if type(version) is int and version > FORMAT_VERSION:
        _fail(
            "format",
            f"is {version}, and this rocproxy reads up to {FORMAT_VERSION}. Upgrade rocproxy.",
        )
    _table(content, "", _SETTINGS)
    if type(version) is not int or version < 1:
        _fail("format", f"is missing or wrong. Begin the file with `format = {FORMAT_VERSION}`.")
    baseline = Baseline(text)
    if "range" in content:
        baseline.range = _text(content["range"], "range")
    if "steps" in content:
        if baseline.range is None:
            _fail("steps", 'needs a range. Add a line such as range = "step".')
        text = _text(content["steps"], "steps")
        try:
            baseline.steps = Numbers.of(text)
        except RocproxyError as error:
            _fail("steps", f"is wrong: {error}")
    baseline.barriers = _choice(content.get("barriers", "auto"), "barriers", _BARRIERS)
    baseline.ignore = [_pattern(p, "ignore") for p in _texts(content.get("ignore", []), "ignore")]
    for pattern, value in _rules(content, "tolerance"):
        is_share = isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? ?%", value)
        where = f'tolerance."{pattern}"'
        baseline.tolerance[pattern] = value if is_share else _whole(value, where, '2, or "5%"')
    for pattern, value in _rules(content, "ceiling"):
        baseline.ceiling[pattern] = _whole(value, f'ceiling."{pattern}"')
    for label, table in _table(content.get("stack", {}), "stack").items():
        section = _section(label, table, version)
        if twin := baseline.sections.get(section.platform):
            _fail(f"stack.{label}", f"is for the same platform as stack.{twin.label}. Delete one.")
        baseline.sections[section.platform] = section
    return baseline


def _section(label: str, value: object, version: int) -> Section:
    where = f"stack.{label}"
    table = _table(value, where, (*_REQUIRED, *_OPTIONAL))
    for name in _REQUIRED:
        if name not in table:
            _fail(f"{where}.{name}", "is missing. Check the section's name, or record it again.")
    platform = Platform(
        _text(table["runtime"], f"{where}.runtime"),
        _text(table["gpu"], f"{where}.gpu"),
        _choice(table["simulator"], f"{where}.simulator", MODES),
        known_switches(_texts(table.get("switches", []), f"{where}.switches")),
        _text(table.get("source", ""), f"{where}.source"),
        _switch(table.get("compute", False), f"{where}.compute"),
        *(_whole(table.get(name, 0), f"{where}.{name}") or None for name in ("cus", "memory")),
    )
    section = Section(label, platform, _whole(table.get("ranks", 1), f"{where}.ranks"))
    lacks = _texts(table.get("lacks", []), f"{where}.lacks")
    section.lacks = frozenset(_choice(one, f"{where}.lacks", KNOWN_LACKS) for one in lacks)
    section.format = min(_whole(table.get("format", version), f"{where}.format"), version)
    if section.format < FORMAT_VERSION:
        section.lacks |= {WITHOUT_CALLS, WITHOUT_KERNELS, WITHOUT_SHAPES}
    section.shared = _counts(table, where)
    for rank, own in _table(table.get("rank", {}), f"{where}.rank").items():
        at = f"{where}.rank.{rank}"
        if not re.fullmatch(r"0|[1-9][0-9]{0,8}", rank) or int(rank) >= section.ranks:
            _fail(at, f"is no rank of this section. Choose 0 to {section.ranks - 1}.")
        section.by_rank[int(rank)] = _counts(_table(own, at, (*TABLES_OF_COUNTS, "between")), at)
    section.sites = _places(table.get("sites", {}), f"{where}.sites")
    section.after = _places(table.get("after", {}), f"{where}.after")
    return section


def _counts(table: dict[str, Any], where: str, scope: str = "") -> dict[str, Expected]:
    counts = {}
    for group in TABLES_OF_COUNTS:
        at = f"{where}.{group}"
        for name, value in _table(table.get(group, {}), at, _NAMES.get(group)).items():
            if group not in KERNEL_TABLES:
                counts[f"{scope}{group}.{name}"] = _expected(value, f"{at}.{name}")
                continue
            for shape, one in _table(value, f"{at}.{name}", KERNEL_TABLES[group]).items():
                counts[f"{scope}{shape}.{name}"] = _expected(one, f"{at}.{name}.{shape}")
    if "between" in table:
        at = f"{where}.between"
        counts |= _counts(_table(table["between"], at, TABLES_OF_COUNTS), at, keys.BETWEEN)
    return counts


def _expected(value: object, where: str) -> Expected:
    if not isinstance(value, dict):
        return Expected.within(*_bounds(value, where))
    parts = _table(value, where, _PARTS)
    if "usual" not in parts:
        _fail(f"{where}.usual", "is missing. Write the count like { usual = 2, most = 3 }.")
    low, high = _bounds(parts["usual"], where)
    least, most, early = (
        _whole(parts.get(name, default), f"{where}.{name}")
        for name, default in (("least", low), ("most", high), ("early", 0))
    )
    if least > low or most < high:
        _fail(where, "is impossible. Keep least <= usual <= most.")
    departs, first = (
        _bounds(parts[name], f"{where}.{name}") if name in parts else None
        for name in ("departs", "first")
    )
    total = _whole(parts["total"], f"{where}.total") if "total" in parts else None
    if (least, most) == (low, high):
        departs = 0, 0
    return Expected(low, high, least, most, departs, early, total, first)


def _bounds(value: object, where: str) -> Bounds:
    ends = value if isinstance(value, list) and len(value) == 2 else [value, value]
    low, high = (_whole(end, where, "2, or a range such as [2, 4]") for end in ends)
    if low > high:
        _fail(where, f"is [{low}, {high}], which no count is in. Did you mean [{high}, {low}]?")
    return low, high


def _places(value: object, where: str) -> PlaceTable:
    places: PlaceTable = {}
    for place, amounts in _table(value, where).items():
        at = f"{where}.{place}"
        if isinstance(amounts, list):  # as in format 1
            places[place] = dict.fromkeys(_texts(amounts, at))
        else:
            places[place] = {k: _amount(one, f"{at}.{k}") for k, one in _table(amounts, at).items()}
    return places


def _amount(value: object, where: str) -> Amount:
    both = value if isinstance(value, list) and len(value) == 2 else [value, value]
    if not all(isinstance(one, int | float) and abs(one) <= _LARGEST for one in both):
        _fail(where, f"is {_shown(value)}. Write a number, or delete the line.")
    return Amount(*both)


def _rules(content: dict[str, Any], name: str) -> Iterator[tuple[str, Any]]:
    """Yield patterns and values. Without quotes, TOML reads `kinds.dispatch` as a table."""
    for start, value in _table(content.get(name, {}), name).items():
        if isinstance(value, dict):
            yield from ((_pattern(f"{start}.{end}", name), one) for end, one in value.items())
        else:
            yield _pattern(start, name), value


def _pattern(pattern: str, where: str) -> str:
    if pattern == "*":
        return pattern
    group, name = split(pattern)
    groups = [one for one in keys.GROUPS if keys.matches(f"{group}.", f"{one}.", {})]
    if not groups or not name:
        advice = keys.suggestion(pattern, [f"{groups[0]}.*"] if groups else _guesses(pattern))
        _fail(where, f'has "{pattern}", which is not of the form GROUP.NAME. {advice}')
    has_fixed_names = set(groups) <= set(keys.KNOWN_NAMES)
    if has_fixed_names and not any(keys.matches(pattern, key, {}) for key in _FIXED_KEYS):
        advice = keys.suggestion(pattern, _FIXED_KEYS)
        _fail(where, f'has "{pattern}", which no count can match. {advice}')
    return pattern


def _guesses(pattern: str) -> list[str]:
    """Return what may be meant by a pattern whose group is unknown or missing."""
    if name := split(pattern)[1]:
        return [f"{group}.{name}" for group in keys.GROUPS]
    return [key for key in _FIXED_KEYS if split(key)[1] == pattern] or [f"kernels.{pattern}"]


def _table(value: object, where: str, names: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        _fail(where, f"is {_shown(value)}. Write a table, headed [{where}].")
    for name in value:
        if names is not None and name not in names:
            is_setting = where and name in _SETTINGS
            advice = (
                "Move it above the first table." if is_setting else keys.suggestion(name, names)
            )
            _fail(f"{where}.{name}".lstrip("."), f"is not a known key. {advice}")
    return value


def _whole(value: object, where: str, example: str = "2") -> int:
    if type(value) is not int or not 0 <= value <= _LARGEST:
        _fail(where, f"is {_shown(value)}. Write a whole number from 0, such as {example}.")
    return value


def _switch(value: object, where: str) -> bool:
    if not isinstance(value, bool):
        _fail(where, f"is {_shown(value)}. Write true or false.")
    return value


def _text(value: object, where: str) -> str:
    if not isinstance(value, str):
        _fail(where, f"is {_shown(value)}. Write text, in quotes.")
    return value


def _texts(value: object, where: str) -> list[str]:
    if not isinstance(value, list):
        _fail(where, f'is {_shown(value)}. Write a list, such as ["a", "b"].')
    return [_text(one, where) for one in value]


def _choice(value: object, where: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        _fail(where, f"is {_shown(value)}. {keys.suggestion(str(value), choices)}")
    return str(value)


def _shown(value: Any) -> str:
    return "a table" if isinstance(value, dict) else as_toml(value)


def _fail(where: str, problem: str) -> NoReturn:
    raise BaselineError(f"{where} {problem}")
