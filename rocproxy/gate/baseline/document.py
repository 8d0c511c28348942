"""Changes some values of a TOML file, and leaves every other line as people wrote it.

Libraries that keep a file's layout take minutes over tens of thousands of keys.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

TablePath = tuple[str, ...]

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def as_toml(value: Any) -> str:
    """Return a value as TOML writes it on one line."""
    if type(value) is int:
        return str(value)
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(name)} = {as_toml(one)}" for name, one in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    # JSON's numbers and strings are TOML's too, but for one control character.
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if _BARE_KEY.fullmatch(name) else as_toml(name)


@dataclass
class _Entry:
    """One key with its value, and the comments and empty lines above it."""

    name: str
    value: Any
    text: str
    above: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, value: Any, comment: str) -> "_Entry":
        return cls(name, value, f"{_key(name)} = {as_toml(value)}{comment}")

    def with_value(self, value: Any) -> "_Entry":
        """Return the entry with its comments, and as it was written if it has this value."""
        if value == self.value:
            return self
        return replace(_Entry.of(self.name, value, self.comment()), above=self.above)

    def comment(self) -> str:
        """Return what follows the value."""
        for found in re.finditer(r"[ \t]*#", self.text):
            if "\n" not in self.text[found.start() :]:
                with suppress(tomllib.TOMLDecodeError):
                    tomllib.loads(self.text[: found.start()])
                    return self.text[found.start() :]
        return ""


@dataclass
class _Table:
    path: TablePath
    header: str
    above: list[str] = field(default_factory=list)
    entries: list[_Entry] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        yield from self.above
        if self.path:
            yield self.header
        for entry in self.entries:
            yield from (*entry.above, entry.text)


class Document:
    """The tables of a file, which must be valid TOML."""

    def __init__(self, text: str) -> None:
        self._tables = [_Table((), "")]
        above: list[str] = []
        statement = ""
        for line in text.rstrip("\n").split("\n"):
            if not statement and line.lstrip()[:1] in ("", "#"):
                above.append(line)
            elif not statement and line.lstrip().startswith("["):
                self._tables.append(_Table(_path_of(line), line, above))
                above = []
            else:
                statement += line
                try:
                    [(name, value)] = tomllib.loads(statement).items()
                except tomllib.TOMLDecodeError:  # The value goes on in the next line.
                    statement += "\n"
                else:
                    self._tables[-1].entries.append(_Entry(name, value, statement, above))
                    statement, above = "", []
        self._end = above

    def __str__(self) -> str:
        return "\n".join([*(line for one in self._tables for line in one.lines()), *self._end, ""])

    def paths(self) -> list[TablePath]:
        """Return the tables that have a header."""
        return [table.path for table in self._tables]

    def add_table(self, path: TablePath, after: TablePath | None, comment: str = "") -> None:
        """Add an empty table after another, or else at the end."""
        at = len(self._tables) if after is None else self.paths().index(after) + 1
        header = f"[{'.'.join(map(_key, path))}]" + (f"  # {comment}" if comment else "")
        self._tables.insert(at, _Table(path, header, [""]))
        if after is None and self._end:
            self._tables[at].above, self._end = [*self._end, ""], []

    def remove_table(self, path: TablePath) -> None:
        """Remove a table with its keys. The comments above it go to the next."""
        at = self.paths().index(path)
        comments = [line for line in self._tables.pop(at).above if line.strip()]
        (self._tables[at].above if at < len(self._tables) else self._end).extend(comments)

    def set(self, path: TablePath, name: str, value: Any) -> None:
        """Set one key of a table. None removes it."""
        table = self._table(path)
        if value is None:
            table.entries = [entry for entry in table.entries if entry.name != name]
            return
        for at, entry in enumerate(table.entries):
            if entry.name == name:
                table.entries[at] = entry.with_value(value)
                return
        table.entries.append(_Entry.of(name, value, ""))

    def replace(
        self, path: TablePath, values: Mapping[str, Any], comments: Mapping[str, str]
    ) -> None:
        """Make a table hold `values`. A new one gets its comment, and sorts the table."""
        table = self._table(path)
        if self._assign(table, values, comments):
            table.entries.sort(key=lambda entry: entry.name)

    def _table(self, path: TablePath) -> _Table:
        return self._tables[self.paths().index(path)]

    @staticmethod
    def _assign(table: _Table, values: Mapping[str, Any], comments: Mapping[str, str]) -> bool:
        """Change only the entries that differ. Return whether any was added."""
        missing, kept, orphans = dict(values), [], list[str]()
        for entry in table.entries:
            if entry.name not in missing:
                orphans += entry.above
                continue
            entry.above, orphans = [*orphans, *entry.above], []
            kept.append(entry.with_value(missing.pop(entry.name)))
        for name, value in missing.items():
            kept.append(_Entry.of(name, value, f"  # {comments[name]}" if name in comments else ""))
        table.entries = kept
        return bool(missing)


def _path_of(header: str) -> TablePath:
    path, nested = [], tomllib.loads(header)
    while nested:
        [(name, nested)] = nested.items()
        path.append(name)
    return tuple(path)
