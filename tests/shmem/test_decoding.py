import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from capture.spools import BOOT, Recording
from shmem.pes import Pe, element, job
from support.compare import causes

from rocproxy.capture import recorder
from rocproxy.capture.collector import Collector
from rocproxy.capture.spool.shmem import ShmemLayout

SIZES = {"long": 8, "int": 4, "double": 8, "float": 4}
RENAMED = {"cmd": "command", "pe": "peer", "result": "src", "operand": "value"}
NOT_DECODED = [
    "process",
    "pid",
    "rank",
    "source",
    "index",
    "queue",
    "seq",
    "slot",
    "pe",
    "time",
    "start",
    "end",
    "layout",
]


def samples(name):
    lines = (Path(__file__).parent / "elements" / f"{name}.jsonl").read_text().splitlines()
    found = [json.loads(line) for line in lines]
    return [bytes.fromhex(one["hex"]) for one in found], [columns(one["expect"]) for one in found]


def columns(expect):
    row = {}
    for name, value in expect.items():
        if name == "value_hex":
            name, value = "value", int.from_bytes(bytes.fromhex(value), "little")
        elif isinstance(value, str):
            value = int(value, 16) if value.startswith("0x") else value.lower()
        row[RENAMED.get(name, name)] = value
    if "datatype" in row:
        row["bytes"] = SIZES[row["datatype"]] * row.get("count", 1)
    return row


def decoded(trace):
    rows = trace.shmem.drop(columns=NOT_DECODED).to_dict("records")
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in rows]


@pytest.fixture
def recording(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0)
    return Recording(tmp_path)


@pytest.mark.parametrize(
    ("name", "layout", "spelled"),
    [
        ("v2-openmpi", ShmemLayout.V2_OPEN_MPI, "2.x-openmpi"),
        ("v2-mpich", ShmemLayout.V2_MPICH, "2.x-mpich"),
        ("v3-constructed", ShmemLayout.V3, "3.x"),
    ],
)
def test_a_command_has_the_fields_that_it_wrote_and_no_other(recording, name, layout, spelled):
    elements, expected = samples(name)
    pe = Pe(recording, 0, 2, layout)
    pe.send(elements)
    pe.spool.exit()
    trace = recording.finish()
    assert decoded(trace) == expected
    assert trace.shmem_elements().tobytes() == b"".join(elements)
    assert (set(trace.shmem["layout"]), trace.problems) == ({spelled}, [])


def test_stored_commands_are_decoded_again_once_the_mpi_is_known(recording):
    elements, expected = samples("v2-mpich")
    pe = Pe(recording, 0, 2, ShmemLayout.V2)
    pe.send(elements)
    recording.collector.poll()
    early = pd.read_parquet(recording.path / "shmem")
    assert (len(early), early[["bytes", "count", "team"]].count().sum()) == (len(elements), 0)
    pe.tell(ShmemLayout.V2_MPICH)
    pe.spool.exit()
    assert decoded(recording.finish()) == expected


def test_a_layout_that_proves_wrong_leaves_only_the_bytes(recording):
    elements = [element("put", 1, 64), element("barrier")]
    pe = Pe(recording)
    pe.send(elements[:1])
    recording.collector.poll()
    pe.tell(ShmemLayout.UNKNOWN)
    pe.send(elements[1:])
    pe.spool.exit()
    trace = recording.finish()
    assert decoded(trace) == [{"command": "unknown"}] * 2
    assert trace.shmem_elements().tobytes() == b"".join(elements)
    assert causes(trace) == {"undecoded_shmem": 2}


def test_numbers_beyond_the_known_ones_give_nulls(tmp_path):
    odd = [
        element(99, 1, 8),
        element(-1),
        element("alltoall", 0, 3, datatype=77),
        element("p", 1, 16),
    ]
    trace = job(tmp_path, odd)
    assert trace.shmem["command"].tolist() == ["unknown", "unknown", "alltoall", "p"]
    assert trace.shmem["bytes"].tolist() == [pd.NA, pd.NA, pd.NA, 16]
    assert trace.shmem[["datatype", "value"]].count().sum() == 0
    assert causes(trace) == {"undecoded_shmem": 2}


def test_late_times_find_their_commands_after_the_collector_is_replaced(recording):
    pe = Pe(recording)
    indices = pe.send([element("put", 1, 8)] * 40_000, submit_after=None)
    pe.submit(indices[:10], 1000 * indices[:10] + 1007)
    recording.collector.poll()
    recording.collector.close()
    recording.collector = Collector(recording.path, recording.launch)
    pe.submit(indices[10:], 1000 * indices[10:] + 1007)
    pe.complete([39_999, 3], [50_000_000, 9000])
    pe.spool.exit()
    trace = recording.finish()
    rows = trace.shmem
    assert np.array_equal(rows[["index", "seq", "slot"]], np.c_[indices, indices, indices % 512])
    assert (rows["start"] - rows["time"]).between(6, 8).sum() == 40_000
    assert (rows["end"].dropna() - BOOT).to_dict() == {3: 9000, 39_999: 50_000_000}
    assert trace.complete


def test_each_way_to_lack_a_command_has_its_cause(recording):
    pe = Pe(recording)
    pe.send([element("quiet")])
    pe.count(picked_up=10, lost_elements=2, unrecorded=[3, 0, 4], lost_steps=5)
    pe.spool.exit()
    expected = {"lost_shmem": 3, "lost_shmem_times": 5, "unrecorded_shmem": 7}
    assert causes(recording.finish()) == expected


def test_keep_last_bounds_the_commands(tmp_path):
    recording = Recording(tmp_path, features={"keep_last": 2})
    pe = Pe(recording)
    pe.send([element("put", 1, size) for size in range(5)])
    pe.spool.exit()
    trace = recording.finish()
    assert (trace.shmem["bytes"].tolist(), causes(trace)) == ([3, 4], {"unrecorded_shmem": 3})
