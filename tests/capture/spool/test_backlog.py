"""The collector under a long backlog, and among more spools than it keeps open."""

import pytest
from capture.spools import CHUNK_RECORDS, Recording, numbered

from rocproxy.capture import collector, recorder
from rocproxy.capture.spool.layout import CHUNK_BYTES
from rocproxy.capture.spool.reader import Spool
from rocproxy.trace import load


def test_a_long_backlog_is_not_listed_again_for_each_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "BATCH_BYTES", CHUNK_BYTES)
    monkeypatch.setattr(recorder, "FLUSH_BYTES", 1)
    monkeypatch.setattr(recorder, "monotonic", lambda: 0.0)
    listings, spans = [], Spool.spans
    monkeypatch.setattr(Spool, "spans", lambda *args: listings.append(1) or spans(*args))
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(20 * CHUNK_RECORDS))
    while recording.collector.poll():
        pass
    assert len(listings) <= 5
    process.submit(numbered(1, 20 * CHUNK_RECORDS))
    process.exit()
    trace = recording.finish()
    assert trace.packets["kernarg"].tolist() == list(range(20 * CHUNK_RECORDS + 1))
    assert trace.complete


@pytest.mark.parametrize(("kept_open", "causes"), [(1, []), (0, ["damaged_spool"])])
def test_a_deleted_spool_costs_the_others_nothing(tmp_path, monkeypatch, kept_open, causes):
    monkeypatch.setattr(collector, "_MOST_KEPT_OPEN", kept_open)
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0)
    recording = Recording(tmp_path)
    processes = [recording.process(pid) for pid in (1, 2)]
    for process in processes:
        process.queue()
    recording.collector.poll()
    processes[0].path.unlink()
    for process in processes:
        process.submit(numbered(3))
        process.exit()
    recording.finish()
    trace = load(recording.path)
    assert trace.count("packets") == 3 + 3 * kept_open
    assert [problem.cause for problem in trace.problems][:1] == causes
