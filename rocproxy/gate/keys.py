"""The names of counts. A key is `group.name`, such as `kinds.barrier_and`."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import product

from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.packets import KINDS, SCOPES

GROUPS = ("kinds", "kernels", "fences", "copies", "bytes", "shmem", "shmem_bytes")

_PHRASES = {
    "kinds": "{} packets",
    "kernels": "launches of {}",
    "fences": "fences: {}",
    "copies": "{} copies",
    "bytes": "bytes copied {}",
    "shmem": "rocSHMEM {}",
    "shmem_bytes": "bytes of rocSHMEM {}",
}


def fence(kind: str, acquire: str, release: str, barrier: bool) -> str:
    """Name a packet header."""
    return f"{kind} acquire={acquire} release={release}" + " unordered" * (not barrier)


KNOWN_NAMES = {
    "kinds": KINDS,
    "fences": tuple(fence(*header) for header in product(KINDS, SCOPES, SCOPES, (True, False))),
    "copies": DIRECTIONS,
    "bytes": DIRECTIONS,
}
"""Every name that can occur, for the groups whose names are not the program's."""


_OTHER_KINDS = tuple(kind for kind in KINDS if kind != "dispatch")
LEFT_OUT = {
    "barriers": tuple(f"{group}.{kind}" for group in ("kinds", "fences") for kind in _OTHER_KINDS),
    "headers": ("fences.",),
    "names": ("kernels.",),
    "symbols": (),  # Kernels go by their demangled names.
    "copies": ("copies.", "bytes."),
    "copy_directions": ("copies.", "bytes."),
    "copy_sizes": ("bytes.",),
    "shmem": ("shmem.", "shmem_bytes."),
}
"""The starts of the keys that are not gated, for each of `Trace.lacks` that matters to the gate."""


def split(key: str) -> tuple[str, str]:
    """Return a key's group and name."""
    group, _, name = key.partition(".")
    return group, name


def readable(key: str, kernels: Mapping[str, str]) -> str:
    """Return a key in words. `kernels` gives the demangled name of each symbol."""
    group, name = split(key)
    return _PHRASES[group].format(kernels.get(name, name) if group == "kernels" else name)


def is_barrier(key: str) -> bool:
    """Say whether a key counts barrier packets, whose number can depend on timing."""
    return key.startswith(("kinds.barrier_", "fences.barrier_"))


def has_extremes(key: str) -> bool:
    """Say whether every occurrence is judged. HIP's periodic barriers disturb the other counts."""
    return not is_barrier(key) and not key.startswith("fences.")


def follows_from(key: str, other: str) -> bool:
    """Say whether `key` counts the same things as `other`, so that it moves when that does."""
    (group, name), (other_group, other_name) = split(key), split(other)
    kind = name.partition(" ")[0]
    if other_group == "kernels":
        return group in ("kinds", "fences") and kind == "dispatch"
    if other_group == "kinds":
        return group == "fences" and kind == other_name
    sizes = {"copies": "bytes", "shmem": "shmem_bytes"}
    return (group, name) == (sizes.get(other_group), other_name)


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
    return f"Choose from: {', '.join(listed[:10])}{', ...' * (len(listed) > 10)}."
