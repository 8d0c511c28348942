"""Which steps a user asks for, and the words for them.

This module runs before the traced program starts, so it uses the standard library only.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

from rocproxy.errors import RocproxyError
from rocproxy.text import clip, first_few, plural

StepsLike: TypeAlias = "str | int | range | slice | Sequence[int | None] | Numbers"

_BEYOND_ANY = 10**18
_MOST_NAME_BYTES = 4096  # as in the shim


@dataclass(frozen=True)
class Numbers:
    """The steps from `first` up to, but without, `end`, as in a Python slice."""

    first: int = 0
    end: int = _BEYOND_ANY

    @classmethod
    def of(cls, steps: "StepsLike | None") -> "Numbers":
        """Check what a user gave. None stands for all steps."""
        if steps is None or isinstance(steps, Numbers):
            return steps or cls()
        match _bounds(steps):
            case (Integral() | None as first, Integral() | None as end):
                found = cls(int(first or 0), _BEYOND_ANY if end is None else int(end))
                if 0 <= found.first < found.end <= _BEYOND_ANY:
                    return found
        raise RocproxyError(
            f"{steps!r} chooses no steps. They count from 0, and the end is left out: write 40:50 "
            "for ten steps, 40: for all from that one on, :10 for the first ten, or 7 for one."
        )

    def __str__(self) -> str:
        return f"{self.first}:{'' if self.end == _BEYOND_ANY else self.end}"


def _bounds(steps: object) -> object:
    if isinstance(steps, str):
        if re.fullmatch(r"\d{1,18}", steps):
            return _bounds(int(steps))
        match = re.fullmatch(r"(\d{0,18}):(\d{0,18})", steps)
        return match and [int(bound) if bound else None for bound in match.groups()]
    if isinstance(steps, range | slice):
        return (steps.start, steps.stop) if steps.step in (None, 1) else None
    return (steps, int(steps) + 1) if isinstance(steps, Integral) else steps


@dataclass(frozen=True)
class StepRequest:
    """Some steps of the range that has `name` as its name or as its whole path."""

    name: str
    numbers: Numbers = Numbers()

    @classmethod
    def to_record(cls, name: str | None, steps: "StepsLike | None") -> "StepRequest | None":
        """Check the steps that a user wants recorded. None stands for the whole run."""
        if name is None:
            if steps is not None:
                raise RocproxyError("--steps needs --range, with the name of the steps' range.")
            return None
        size = len(name.encode(errors="backslashreplace")) if isinstance(name, str) else 0
        if not 0 < size < _MOST_NAME_BYTES or "\0" in name:
            raise RocproxyError(
                f"--range takes a range's name or path, not {clip(repr(name), 60)}."
            )
        return cls(name, Numbers.of(steps))

    @classmethod
    def of_features(cls, features: Mapping[str, Any]) -> "StepRequest | None":
        """Undo `as_features`."""
        name = features.get("range")
        return cls(name, Numbers.of(features.get("steps"))) if isinstance(name, str) else None

    def as_features(self) -> dict[str, str]:
        """Return what the launch's record says of it."""
        return {"range": self.name, "steps": str(self.numbers)}

    def __str__(self) -> str:
        which = "the steps" if self.numbers == Numbers() else f"steps {self.numbers}"
        return f'{which} of "{self.name}"'


def in_runs(numbers: Iterable[int]) -> str:
    """Return rising numbers as --steps takes them: "0:3, 40:50"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number:
            runs[-1][1] += 1
        else:
            runs.append([number, number + 1])
    return first_few((f"{first}:{end}" for first, end in runs), len(runs))


def list_ranges(steps: Mapping[str, int], wanted: str | None) -> str:
    """Say which ranges there are, given the number of steps of each. `wanted` comes first."""
    names = sorted(steps, key=lambda name: (name != wanted, -steps[name], name))
    listed = (f'"{clip(name, 60)}" ({plural(steps[name], "step")})' for name in names)
    return first_few(listed, len(names))
