"""The track of each dispatch's counters."""

from rocproxy.analysis.statistics import integers
from rocproxy.formats.perfetto.tracks import Tracks, columns_of
from rocproxy.trace.tables.counters import FIGURES

TABLE = "counters"

_ARGUMENTS = ["queue", "index", *FIGURES]


def write(tracks: Tracks) -> None:
    """Write an instant where each dispatch was sent."""
    for _, rows in tracks.batches(TABLE, ["process", "time", "kernel", *_ARGUMENTS]):
        names = rows["kernel"].astype(object).fillna("dispatch")
        fields = tracks.fields(names, "counters", columns_of(rows, _ARGUMENTS))
        tracks.events.instants("Work of kernels", integers(rows["time"]), fields)
