"""A damaged spool gives the readable part, marked incomplete: never an exception or wrong count."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from capture.damage import SENT, check_edits, write_spool
from capture.spools import Recording, numbered
from hypothesis import given, settings
from hypothesis import strategies as st

import rocproxy
from rocproxy.capture import recorder
from rocproxy.capture.spool.folder import COUNTERS_FILE

seeded = settings(derandomize=True, deadline=None, database=None)
edits = st.tuples(st.integers(0, 4), st.integers(0, 1023), st.sampled_from([1, 8, 96, 128, 255]))


@settings(seeded, max_examples=60)
@given(st.lists(edits, min_size=1, max_size=1) | st.lists(edits, max_size=8))
def test_wrong_bytes_never_raise_or_pass_for_a_wrong_count(edits):
    check_edits(edits)


@settings(seeded, max_examples=20)
@given(st.integers(0, 4), st.integers(0, 1023))
def test_a_spool_that_is_cut_anywhere_keeps_the_records_before_the_cut(region, place):
    with tempfile.TemporaryDirectory() as folder:
        recording = Recording(Path(folder))
        process, regions = write_spool(recording)
        cut = regions[region][place % len(regions[region])]
        os.truncate(process.path, cut)
        trace = recording.finish()
        before = sum(end < cut for records in regions[3:] for end in records[95::96])
        sent = np.concatenate([numbered(4), numbered(5)])
        by_queue = np.argsort(trace.packets["queue"].to_numpy(), kind="stable")
        assert np.array_equal(trace.packet_bytes()[by_queue], sent[:before])
        assert trace.problems[0].cause == "damaged_spool"


def test_recovery_does_not_repeat_the_rows_of_a_spool_that_was_set_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0)
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(3))
    recording.collector.poll()
    process.chunks[1]["committed"] += 1
    process.exit()
    assert recording.finish().problems[0].cause == "damaged_spool"
    process.chunks[1]["committed"] -= 1
    trace = rocproxy.recover(recording.path)
    assert (trace.count("packets"), trace.problems) == (3, [])


def test_a_damaged_tally_is_named_and_costs_no_packet(tmp_path):
    recording = Recording(tmp_path)
    write_spool(recording)
    os.truncate(recording.spools / COUNTERS_FILE, 5)
    trace = recording.finish()
    assert [problem.cause for problem in trace.problems] == ["damaged_spool"]
    assert trace.count("packets") == SENT


@pytest.mark.parametrize("content", ["", '{"process": "0"}', '{"process": 0, "taken": []}'])
def test_a_damaged_checkpoint_is_an_error_that_keeps_the_spool(tmp_path, monkeypatch, content):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0)
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(3))
    recording.collector.poll()
    recording.collector.close()
    process.exit()
    next(recording.path.glob(".checkpoints/*/*.json")).write_text(content)
    with pytest.raises(rocproxy.TraceError, match="Cannot resume from"):
        rocproxy.recover(recording.path)
    assert process.path.exists()
