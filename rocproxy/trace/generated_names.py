"""Recognises a kernel whose symbol a compiler or a JIT has generated anew.

A symbol has three parts. Its stem says what the kernel is, and includes template arguments and
sizes. Its ids are hashes and file numbers, which have no order. Its ordinals are lines and
counters, which an edit shifts but leaves in order. Only symbols with the same stem are paired.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from rocproxy.trace.names import comparable

_Item = TypeVar("_Item")

_OPENMP = re.compile(r"__omp_offloading_([0-9a-f]+_[0-9a-f]+)_(.+)_l(\d{1,9})(?:_(\d{1,9}))?(\D*)")
_LINKAGE = r"(?:\.(?:intern|static|anon|llvm|__uniq)\.|__(?:intern|static)__)[0-9a-f]+"
_LINKAGE_SUFFIX = re.compile(rf" \((?:{_LINKAGE})+\)| \[clone (?:{_LINKAGE})+\]|{_LINKAGE}")
_ANONYMOUS_HASH = re.compile(r"_GLOBAL__N__\w+?_[0-9a-f]{8}")
_ID = re.compile(r"(?<=_)(?:[0-9a-f]{8,}|pid_?\d+)(?![0-9A-Za-z])")
# These look like hashes: Triton's attributes of each argument, and runs of types or tile sizes.
_SPECIALISATION = re.compile(r"0[cde]*1[cde]*2[cde\d]*|(?:[a-f]{1,2}(?:8|16|32|64|128|256|512))+")

# In each pattern, the one group that matches is an ordinal. An empty one comes first in order.
_COUNTED_NAME = re.compile(
    r"""
      [Er]\d*_(?:\w*?\d)??(n\d+|)                           # tinygrad: E_4_32n1
    | triton_(?:[a-z]{3}_(?:fused\w*?_)?)?(\d+)(?:_0[cde]*1\w*)?  # Inductor: triton_poi_fused_add_7
    | (?: (?:(?:loop|input)_\w*?)?fusion | gemm_fusion(?:_[a-z]+)* | wrapped(?:_[a-z]+)+
        | triton_gemm_dot | triton_softmax
      )((?:[_.]+\d+)*)                                      # XLA: loop_add_fusion_3
    | julia_\w+_(\d+)(?:\(.*)?                              # Julia: julia_vadd_1234(...)
    | _(\d+(?:_\d+)?)\(.*                                   # Julia's closures: _35(...)
    | .*\$ck_L(\d+_\d+)\w*                                  # Cray's OpenMP: main_$ck_L25_1
    """,
    re.VERBOSE,
)
_LAMBDA = re.compile(
    r"""
      \$_(\d+) | '(?:lambda|unnamed)(\d*)' | \#(\d+)\}      # as clang, LLVM and GNU spell them
    | \[abi:v(\d+)\] | \$24(\d+)(?=\()                      # Numba counts the functions it compiles
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d{1,18}")
_MOST_STEPS_A_NAME = 32


class _Kernel(NamedTuple):
    ordinals: tuple[int, ...]
    use: Any
    symbol: str


_Unit = list[_Kernel]
"""The kernels that share a stem and ids, such as one function's OpenMP regions, in order."""


def pair_generated(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """Return the old symbol of each new one that is the same kernel under another name.

    Each value is a tuple of integers that describes a kernel's use, such as its launches. A symbol
    of both runs can be in the result, if ordinals have shifted. To rename, use `renaming`.
    """
    if old.keys() == new.keys():
        return {}
    parts = {symbol: _parse(symbol) for symbol in {*old, *new}}
    old_stems, new_stems = _by_stem(old, parts), _by_stem(new, parts)
    return {
        now.symbol: before.symbol
        for stem, units in new_stems.items()
        if stem in old_stems
        for old_unit, new_unit in _pair_units(old_stems[stem], units)
        for before, now in _pair_kernels(old_unit, new_unit)
        if before.symbol != now.symbol
    }


def renaming(pairs: Mapping[str, str], symbols: Iterable[str], mark: str = "new") -> dict[str, str]:
    """Return a renaming of one run's `symbols` by `pairs`, under which no two become one.

    A kernel with no partner can have the symbol that another is renamed to. It gets the `mark`.
    """
    taken = set(pairs.values())
    return {symbol: f"{symbol} ({mark})" for symbol in symbols if symbol in taken} | dict(pairs)


class _Parts(NamedTuple):
    stem: str
    ids: tuple[str, ...]
    ordinals: tuple[int, ...]


def _parse(symbol: str) -> _Parts:
    """Split a symbol, or a demangled name, into its parts."""
    ids = _LINKAGE_SUFFIX.findall(symbol) + _ANONYMOUS_HASH.findall(symbol)
    name = _LINKAGE_SUFFIX.sub("", symbol).removesuffix(".kd")
    ordinals: list[int] = []

    def take_id(found: re.Match[str]) -> str:
        if not _is_id(found[0]):
            return found[0]
        ids.append(found[0])
        return "\0"

    def take_ordinal(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        ordinals.extend(map(int, _NUMBER.findall(found.string[start:end]) or [-1]))
        return f"{found.string[found.start() : start]}\0{found.string[end : found.end()]}"

    if region := _OPENMP.fullmatch(name):
        ids.append(region[1])
        ordinals += [int(region[3]), int(region[4] or 0)]
        name = f"\0omp {comparable(region[2])} {region[5]}"
    elif counted := _COUNTED_NAME.fullmatch(name := comparable(name)):
        name = take_ordinal(counted)
    elif not name.startswith("Cijk_"):  # All of a name of Tensile's is its configuration.
        name = _ID.sub(take_id, name)
    # In PyTorch's own kernels, a lambda's number stands for the element type that it handles.
    if "at::native::" not in name:
        name = _LAMBDA.sub(take_ordinal, name)
    return _Parts(name, tuple(ids) if ordinals else (symbol,), tuple(ordinals))


def _is_id(word: str) -> bool:
    """Tell a hash or a process id from a size or a specialisation."""
    if word.isdigit():
        ending = int(word[-9:])
        return ending % 1000 != 0 and ending % 256 != 0
    return not _SPECIALISATION.fullmatch(word)


def _by_stem(
    uses: Mapping[str, Any], parts: Mapping[str, _Parts]
) -> dict[str, dict[tuple[str, ...], _Unit]]:
    stems: dict[str, dict[tuple[str, ...], _Unit]] = defaultdict(dict)
    for kernel in sorted(_Kernel(parts[name].ordinals, use, name) for name, use in uses.items()):
        stem, ids, _ = parts[kernel.symbol]
        stems[stem].setdefault(ids, []).append(kernel)
    return stems


def _pair_units(
    old: Mapping[tuple[str, ...], _Unit], new: Mapping[tuple[str, ...], _Unit]
) -> Iterator[tuple[_Unit, _Unit]]:
    """Pair the units of one stem: those with equal ids, and then those that are most alike."""
    yield from ((old[ids], unit) for ids, unit in new.items() if ids in old)
    yield from _pair_by_keys(
        [unit for ids, unit in old.items() if ids not in new],
        [unit for ids, unit in new.items() if ids not in old],
        lambda unit: tuple((kernel.ordinals, kernel.use) for kernel in unit),
        lambda unit: tuple(kernel.use for kernel in unit),
        len,
    )


def _pair_kernels(old: _Unit, new: _Unit) -> Iterable[tuple[_Kernel, _Kernel]]:
    if len(old) == len(new):
        if {kernel.symbol for kernel in old} == {kernel.symbol for kernel in new}:
            return ()
        return zip(old, new, strict=True)
    if min(len(old), len(new), abs(len(old) - len(new))) > _MOST_STEPS_A_NAME:
        return _pair_by_keys(old, new, lambda k: (k.ordinals, k.use), lambda k: k.use)
    if len(old) < len(new):
        return _align(old, new)
    return ((before, now) for now, before in _align(new, old))


def _pair_by_keys(
    old: Sequence[_Item], new: Sequence[_Item], *keys: Callable[[_Item], object]
) -> Iterator[tuple[_Item, _Item]]:
    """Pair the items that agree in the first key, then in the next, and the rest in order."""
    left_old, left_new = dict(enumerate(old)), dict(enumerate(new))
    for key in keys:
        waiting = defaultdict(list)
        for place, item in reversed(left_old.items()):
            waiting[key(item)].append(place)
        for place, item in list(left_new.items()):
            if places := waiting.get(key(item)):
                yield left_old.pop(places.pop()), left_new.pop(place)
    yield from zip(left_old.values(), left_new.values(), strict=False)


def _align(fewer: _Unit, more: _Unit) -> Iterator[tuple[_Kernel, _Kernel]]:
    """Pair all of `fewer` in order, leaving out those of `more` that fit least."""
    spare = len(more) - len(fewer)
    # best[i][skipped] is the highest score of the first i pairs, with at most `skipped` left out.
    best = [[0] * (spare + 1)]
    for place, one in enumerate(fewer):
        row, score = [], 0
        for before, other in zip(best[-1], more[place : place + spare + 1], strict=True):
            likeness = 2 * (one.use == other.use) + (one.ordinals == other.ordinals)
            score = max(score, before + likeness)
            row.append(score)
        best.append(row)
    for place in reversed(range(len(fewer))):
        row = best[place + 1]
        spare = row.index(row[spare])
        yield fewer[place], more[place + spare]
