"""Names the places whose counts have changed. An edit moves lines, so sites are aligned first."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from rocproxy.analysis.counts import split
from rocproxy.gate import keys
from rocproxy.gate.baseline.model import Section
from rocproxy.gate.comparing.allowances import source_of
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.gate.counting.places import (
    INSTRUCTIONS,
    LAUNCHES,
    PACKETS,
    SIZE,
    START,
    Amount,
    PlaceTable,
    Sender,
)
from rocproxy.gate.verdict import Place

_FIRST, _LATER = range(2)  # the positions in an Amount
_MOST_PLACES = 3
# Periodic work has another average in a run of another length, so small differences are not news.
_LEAST_SHARE = 0.25
_MOST_PAIRS = 100_000  # of two functions' sites, to align
_SIZE_GROUPS = {"kernels": "items", "copies": "bytes"}
_POSITION = re.compile(r"(.*?)(?::(\d+)|\+(0x[0-9a-f]+))( in .*)?", re.DOTALL)

_Amounts = dict[str, Amount | None]


class Blame:
    """Finds the places of changes: by site if both sides have sites, else by the kernel before."""

    def __init__(self, section: Section, counts: TraceCounts) -> None:
        self._section, self._counts = section, counts

    def places(
        self, key: str, rank: int | None, sign: int, in_first: bool, is_new: bool
    ) -> tuple[Place, ...]:
        """Return where a key has more or less than before, by `sign`. 0 asks where it is."""
        senders = self._counts.places.of(key, rank)
        has_later = any(own.later[""] for own in self._counts.ranks.values())
        which = _LATER if has_later and not in_first else _FIRST
        senders = [one for one in senders if one.rows[which]]
        if keys.is_work(key):
            return self._of_work(senders, sign, which)
        if sign < 0 and (lost := self._losses(key, senders, which)):
            return _largest(lost)
        gains: defaultdict[Place, float] = defaultdict(float)
        for one in senders:
            gains[self._place(one)] = max(gains[self._place(one)], self._gain(key, one, which))
        if sign > 0 and not is_new and any(gain > 0 for gain in gains.values()):
            return _largest(gains)
        # The only sender must have the change, unless another one has gone.
        is_alone = len({place.site or place for place in gains}) == 1
        if is_new or sign == 0 or (is_alone and (sign > 0 or keys.is_size(key))):
            return _largest({self._place(one): one.rows[which] for one in senders}, share=0)
        return ()

    def _of_work(self, senders: list[Sender], sign: int, which: int) -> tuple[Place, ...]:
        """Return the sites of a kernel whose instructions have changed, or else its busiest."""
        old, new, same = self._tables
        changes: dict[Place, float] = {}
        sizes: defaultdict[Place, float] = defaultdict(float)
        for one in senders:
            if one.site:
                place = Place(None, one.api or None, one.site)
                before, now = old.get(same.get(one.site, ""), {}), new.get(one.site, {})
                changes[place] = -sign * _loss(before, now, INSTRUCTIONS, which)
                sizes[place] += one.size[which]
        return _largest(changes) or _largest(sizes)

    @cached_property
    def _by_site(self) -> bool:
        return bool(self._section.sites)

    @cached_property
    def _tables(self) -> tuple[PlaceTable, PlaceTable, dict[str, str]]:
        """The baseline's table and the trace's, and for each new place the old one that it is."""
        if not self._by_site:
            new = self._counts.places.by_kernel() if self._section.after else {}
            return self._section.after, new, {place: place for place in new}
        old, new = self._section.sites, self._counts.places.by_site()
        return (old, new, aligned(old, new)) if new else ({}, {}, {})

    def _place(self, sender: Sender) -> Place:
        return Place(self._kernel(sender.after), sender.api or None, sender.site or None)

    def _kernel(self, symbol: str) -> str | None:
        return None if symbol == START else self._counts.kernels.get(symbol, symbol)

    def _gain(self, key: str, sender: Sender, which: int) -> float:
        old, new, same = self._tables
        if self._by_site:
            place, what = sender.site, SIZE if keys.is_size(key) else sender.what
        else:
            place, what = sender.after, sender.name
        before = old.get(same.get(place, ""), {}).get(what, Amount())
        now = new.get(place, {}).get(what)
        if now is None or before is None:
            return 0
        own = sender.size if what == SIZE else sender.rows
        return min(now[which] - before[which], own[which])

    def _losses(self, key: str, senders: list[Sender], which: int) -> dict[Place, float]:
        old, new, same = self._tables
        now_at = {before: now for now, before in same.items()}
        losses, fitting, size = {}, {}, self._size_of_one(key)
        for place, amounts in old.items():
            now = new.get(now_at.get(place, ""), {})
            for what in amounts:
                if self._may_be(key, what) and (loss := _loss(amounts, now, what, which)) > 0:
                    where = self._old_place(now_at.get(place, place), what)
                    losses[where] = loss
                    if size and math.isclose(
                        _loss(amounts, now, SIZE, which), loss * size, rel_tol=0.01
                    ):
                        fitting[where] = loss
        if keys.is_size(key):  # Any site can have a size, but only its own senders have this one.
            sites = {one.site for one in senders}
            losses = {place: loss for place, loss in losses.items() if place.site in sites}
        return fitting or losses

    def _size_of_one(self, key: str) -> float:
        """Return the usual size of a launch or copy. A site's table does not name its kernels."""
        scope, (group, name) = keys.scope_of(key), split(keys.unscoped(key))
        count, sizes = self._section.shared.get(key), _SIZE_GROUPS.get(group)
        size = self._section.shared.get(f"{scope}{sizes}.{name}")
        return size.most / count.most if count and count.most and size else 0

    def _may_be(self, key: str, what: str) -> bool:
        """Say whether a table's amounts of `what` can hold the rows of a key."""
        group, name = split(keys.unscoped(key))
        if not self._by_site:
            return what == name and not source_of(key)
        if keys.is_size(key):
            return what == SIZE
        if group in ("copies", "pageable", "fills"):
            return what == PACKETS or ("Memset" if group == "fills" else "Memcpy") in what
        if keys.is_runtimes(key):
            return what == PACKETS
        return what == (LAUNCHES if group == "kernels" else name)

    def _old_place(self, place: str, what: str) -> Place:
        if self._by_site:
            return Place(None, what if what.startswith("hip") else None, place)
        return Place(self._kernel(place))


def _loss(before: _Amounts, now: _Amounts, what: str, which: int) -> float:
    return (before.get(what) or Amount())[which] - (now.get(what) or Amount())[which]


def _largest(amounts: Mapping[Place, float], share: float = _LEAST_SHARE) -> tuple[Place, ...]:
    """Return the places with the largest amounts, each site once."""
    least = share * max(amounts.values(), default=0)
    found: dict[object, Place] = {}
    for place in sorted(amounts, key=lambda place: -amounts[place]):
        if amounts[place] > 0 and amounts[place] >= least:
            found.setdefault(place.site or place, place)
    return tuple(found.values())[:_MOST_PLACES]


def aligned(old: PlaceTable, new: PlaceTable) -> dict[str, str]:
    """Return, for each new site that is an old one, the old one. Its line may have moved."""
    same: dict[str, str] = {}
    old_functions, new_functions = _by_function(old), _by_function(new)
    for function in old_functions.keys() & new_functions.keys():
        was, now = old_functions.pop(function), new_functions.pop(function)
        if was == now or len(was) * len(now) > _MOST_PAIRS:
            same |= {site: site for _, site in now if site in old}
        else:
            pairs = _pairs([(at, old[one]) for at, one in was], [(at, new[one]) for at, one in now])
            same |= {now[new_at][1]: was[old_at][1] for old_at, new_at in pairs}
    # A function that sends just what a vanished one did has been renamed, or moved to another file.
    vanished = {_work_of(old, was): was for was in old_functions.values()}
    for now in new_functions.values():
        if was := vanished.pop(_work_of(new, now), []):
            same |= {site: before for (_, site), (_, before) in zip(now, was, strict=True)}
    return same


def _work_of(table: PlaceTable, sites: list[tuple[int, str]]) -> tuple[object, ...]:
    return tuple(frozenset(table[site].items()) for _, site in sites)


def _by_function(table: PlaceTable) -> dict[tuple[str, str], list[tuple[int, str]]]:
    """Return the sites of each file and function, in order, each after its line or offset."""
    found = defaultdict(list)
    for site in table:
        if parts := _POSITION.fullmatch(site):
            position = int(parts[2]) if parts[2] else int(parts[3], 16)
            found[parts[1], parts[4] or ""].append((position, site))
        else:
            found[site, ""].append((0, site))
    return {function: sorted(sites) for function, sites in found.items()}


def _pairs(
    old: list[tuple[int, _Amounts]], new: list[tuple[int, _Amounts]]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of positions of the cheapest alignment. A site without a partner costs 1."""
    shifts = new[0][0] - old[0][0], new[-1][0] - old[-1][0]

    def cost(before: tuple[int, _Amounts], now: tuple[int, _Amounts]) -> float:
        if not (before[1].keys() & now[1].keys()) - {SIZE}:
            return 3
        # Among sites that are alike, one that stayed or moved as its neighbours did is the same.
        shift = now[0] - before[0]
        doubt = 1 + max(min(shifts) - shift, shift - max(shifts), 0) + abs(shift - shifts[0]) / 100
        return (0 if before[1] == now[1] else 0.5) + (doubt / (doubt + 100) / 4 if shift else 0)

    best = [[float(row + column) for column in range(len(new) + 1)] for row in range(len(old) + 1)]
    for row, before in enumerate(old):
        for column, now in enumerate(new):
            alone = min(best[row][column + 1], best[row + 1][column]) + 1
            best[row + 1][column + 1] = min(alone, best[row][column] + cost(before, now))
    row, column = len(old), len(new)
    while row and column:
        if best[row][column] == best[row - 1][column] + 1:
            row -= 1
        elif best[row][column] == best[row][column - 1] + 1:
            column -= 1
        else:
            row, column = row - 1, column - 1
            yield row, column
