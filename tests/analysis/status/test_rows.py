"""`status` reads few parts, however long the trace."""

from rocproxy.analysis.status import rows as status_rows
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.tables.packets import PACKETS


def test_a_queue_that_stopped_long_ago_is_found_without_reading_all_that_followed(
    tmp_path, monkeypatch
):
    (tmp_path / "packets").mkdir()
    filler = {field.name: 0 for field in PACKETS if not field.nullable}
    filler |= dict.fromkeys(("kind", "acquire", "release"), "none")
    for part in range(128):
        queues = (1, 2) if part < 10 else (1,)
        rows = [filler | {"queue": queue, "index": part, "time": 10 * part} for queue in queues]
        path = store.part_path(tmp_path, "packets", 0, part)
        parts.write_part(path, arrays.table_of_rows(PACKETS, rows))
    opened, read_part = set(), parts.read_part
    monkeypatch.setattr(
        parts, "read_part", lambda path, *rest: opened.add(path) or read_part(path, *rest)
    )

    wanted = {1: status_rows.Wanted(126, 128, 1275), 2: status_rows.Wanted(7, 10, 95)}
    found = status_rows.packets(tmp_path, 0, wanted)

    assert found[1]["index"].to_pylist() == [126, 127]
    assert found[2]["index"].to_pylist() == [7, 8, 9]
    assert len(opened) < 20
