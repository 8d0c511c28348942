"""Gathers any number of events into a bounded number of bins of time."""

import numpy as np

from rocproxy.analysis.statistics import Integers
from rocproxy.report.events import EVENT, UNKNOWN, Events

_WIDEST = 62


class Bins:
    """Keeps one event for each track and bin. Bins double in width whenever there are too many.

    A bin reaches from its first start to its last end, has its deepest `depth`, and takes the
    label of one of its events, preferring long work. Events that never ended have bins of their
    own, which never end either.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._power = 0
        self._held = [np.empty(0, EVENT)]
        self._rows = 0

    @property
    def width(self) -> int:
        """The width of a bin, in nanoseconds."""
        return 1 << self._power

    def merged(self, events: Events) -> Events:
        """Return `events` as bins of the present width."""
        if not len(events):
            return events
        slots, series = events["start"] >> self._power, _series(events)
        order = np.lexsort((slots, series))
        events, slots = events[order], slots[order]
        changes = (np.diff(slots) != 0) | (np.diff(series[order]) != 0)
        firsts = np.flatnonzero(np.r_[True, changes])
        longest = np.maximum.reduceat(events["busy"], firsts)
        candidates = np.flatnonzero(events["busy"] == longest[np.r_[0, changes.cumsum()]])
        bins = events[candidates[candidates.searchsorted(firsts)]]
        ends = events["start"] + np.maximum(events["length"], 0)
        bins["start"] = np.minimum.reduceat(events["start"], firsts)
        lengths = np.maximum.reduceat(ends, firsts) - bins["start"]
        bins["length"] = np.where(bins["length"] == UNKNOWN, UNKNOWN, lengths)
        bins["depth"] = np.maximum.reduceat(events["depth"], firsts)
        for name in ("count", "busy"):
            bins[name] = np.add.reduceat(events[name], firsts)
        return bins

    def add(self, bins: Events) -> None:
        """Add bins that `merged` has returned."""
        self._held.append(bins)
        self._rows += len(bins)
        if self._rows > 2 * self._most:
            self.finish()

    def finish(self) -> Events:
        """Return at most `most` bins. With more tracks than that, each track has about one bin."""
        bins = self.merged(np.concatenate(self._held))
        slots, new_track = bins["start"], np.diff(_series(bins)) != 0
        while self._power < _WIDEST and (
            np.count_nonzero(new_track | (np.diff(slots >> self._power) != 0)) >= self._most
        ):
            self._power += 1
        bins = self.merged(bins)
        self._held, self._rows = [bins], len(bins)
        return bins


def _series(events: Events) -> Integers:
    """Return a number that is equal for the events that may share a bin."""
    series: Integers = 2 * events["track"] + (events["length"] == UNKNOWN)
    return series
