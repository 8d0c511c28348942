"""The tracks of rocSHMEM's commands and host calls."""

from rocproxy.formats.export.columns import spans
from rocproxy.formats.perfetto.tracks import Tracks, columns_of, groups, thread_name

TABLE = "shmem"

_ARGUMENTS = ["pe", "peer", "bytes", "count", "op", "datatype", "root", "seq", "range"]
_COLUMNS = ["process", "time", "start", "end", "tid", "source", "command", "api", "queue"]


def write(tracks: Tracks) -> None:
    """Write a slice for each row, or an instant if its end is unknown."""
    for _, rows in tracks.batches(TABLE, [*_COLUMNS, *_ARGUMENTS]):
        names = rows["api"].astype(object).fillna(rows["command"].astype(object))
        delay = (rows["start"] - rows["time"]).where(rows["source"] == "device")
        more = {"ring": rows["queue"], "submit_delay_ns": delay}
        fields = tracks.fields(names, "rocshmem", columns_of(rows, _ARGUMENTS) | more)
        starts, ends, ended = spans(rows, start="time")
        for (source, tid, has_end), at in groups(
            rows.assign(ended=ended), "source", "tid", "ended"
        ):
            track = (
                f"{thread_name(tid)} rocSHMEM calls" if source == "host" else "rocSHMEM commands"
            )
            if has_end:
                tracks.events.slices(track, starts[at], ends[at], fields.take(at), b"", 0)
            else:
                tracks.events.instants(f"{track} (no end)", starts[at], fields.take(at))
        tracks.write_total("rocSHMEM, bytes so far", rows)
