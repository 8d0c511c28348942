"""How the gate matches, relates and words the keys that `analysis.counts` defines."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import product

from rocproxy.analysis.counts import GROUPS, SIZE_GROUPS, fence_name, split
from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.packets import KINDS, SCOPES

_MOST_CHOICES = 10

KNOWN_NAMES = {
    "kinds": KINDS,
    "fences": tuple(fence_name(*one) for one in product(KINDS, SCOPES, SCOPES, (True, False))),
    "copies": DIRECTIONS,
    "bytes": DIRECTIONS,
}
"""Every name that can occur, for the groups whose names do not depend on the program."""


def readable(key: str, kernels: Mapping[str, str]) -> str:
    """Return a key in words. `kernels` gives the demangled name of each symbol."""
    group, name = split(key)
    return GROUPS[group].format(kernels.get(name, name) if group == "kernels" else name)


def is_barrier(key: str) -> bool:
    """Say whether a key counts barrier packets, whose number can depend on timing."""
    return key.startswith(("kinds.barrier_", "fences.barrier_"))


def has_extremes(key: str) -> bool:
    """Say whether a key is judged in every single occurrence, and not only in the usual one.

    Barriers and fences are not, because HIP sends a barrier of its own every so often.
    """
    return not is_barrier(key) and not key.startswith("fences.")


def follows_from(key: str, other: str) -> bool:
    """Say whether `key` counts the same things as `other`, so that it moves when that does."""
    (group, name), (other_group, other_name) = split(key), split(other)
    kind = name.partition(" ")[0]
    if other_group == "kernels":
        return group in ("kinds", "fences") and kind == "dispatch"
    if other_group == "kinds":
        return group == "fences" and kind == other_name
    return (group, name) == (SIZE_GROUPS.get(other_group), other_name)


def matches(pattern: str, key: str, kernels: Mapping[str, str]) -> bool:
    """Match with `*` and `?`. A kernel matches by symbol, by whole name, or by its bare name."""
    group, name = split(key)
    names = {name}
    if group == "kernels" and name in kernels:
        names |= {kernels[name], kernels[name].removeprefix("void ").partition("(")[0]}
    return any(fnmatchcase(f"{group}.{one}", pattern.replace("[", "[[]")) for one in names)


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the closest choice, or some of them."""
    listed = list(choices)
    if close := get_close_matches(wrong, listed, 1):
        return f'Did you mean "{close[0]}"?'
    more = ", ..." if len(listed) > _MOST_CHOICES else ""
    return f"Choose from: {', '.join(listed[:_MOST_CHOICES])}{more}."
