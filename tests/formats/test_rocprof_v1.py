"""The CSV and the database of rocprof v1 give what they know, and nothing more."""

import gzip

import pytest
from formats.databases import T0, rows, write_database

import rocproxy
from rocproxy import gate
from rocproxy.analysis.diff import compare

COLUMNS = "Index KernelName gpu-id queue-id pid tid grd wgr lds scr DispatchNs BeginNs EndNs"
KERNELS = [
    (
        0,
        '"add(int, int) [clone .kd]"',
        0,
        0,
        700,
        701,
        640,
        64,
        512,
        0,
        T0 + 105,
        T0 + 121,
        T0 + 150,
    ),
    (1, '"scale.kd"', 1, 1, 700, 701, 640, 64, 0, 16, T0 + 205, T0 + 221, T0 + 250),
]
CALL = "BeginNs EndNs pid tid Name args Index"
HIP = [
    (T0 + 10, T0 + 90, 700, 701, "hipMemcpy", "( dst(0x10) src(0x20) sizeBytes(4096) kind(1))", 1),
    (T0 + 95, T0 + 96, 700, 701, "hipStreamCreate", "( stream(1))", 2),
    (T0 + 100, T0 + 110, 700, 701, "hipLaunchKernel", "( kernel(add(int, int)) stream(2))", 3),
    (T0 + 200, T0 + 210, 700, 701, "hipLaunchKernel", "( kernel(scale) stream(1))", 4),
]


def csv_text(columns=None):
    return "".join(",".join(map(str, row[:columns])) + "\n" for row in [COLUMNS.split(), *KERNELS])


@pytest.mark.parametrize("is_timed", [True, False])
def test_the_csv_gives_dispatches_without_inventing_their_shapes(tmp_path, is_timed):
    path = tmp_path / "results.csv.gz"
    path.write_bytes(gzip.compress(csv_text(None if is_timed else -3).encode()))
    trace = rocproxy.import_trace(path, tmp_path / "t")
    assert rows(trace.packets, "kernel pid tid scratch grid_x lds") == [
        ("add(int, int)", 700, 701, 0, None, None),
        ("scale", 700, 701, 16, None, None),
    ]
    assert rows(trace.queues, "gpu") == [(0,), (1,)]
    assert trace.timed == is_timed == ("submit_times" not in trace.lacks)
    if is_timed:
        assert rows(trace.packets, "time start end")[0] == (T0 + 105, T0 + 121, T0 + 150)
    assert compare(trace, trace).verdict == "same"
    gate.update(tmp_path / "b.toml", [trace])
    assert gate.check(tmp_path / "b.toml", trace).status == "holds"


@pytest.mark.parametrize("copy_index", [0, 57], ids=["counted", "of its call"])
def test_work_seen_through_hsa_is_tied_to_the_hip_call_around_it(tmp_path, copy_index):
    text = "(0x10, {handle=2}, 0x20, {handle=1}, 4096, 0, 0, {handle=9}) = 0"
    tables = {
        "KERN": [COLUMNS, *KERNELS],
        "HIP": [CALL, *HIP],
        "HSA": [CALL, (T0 + 20, T0 + 25, 700, 701, "hsa_amd_memory_async_copy", text, 57)],
        "COPY": ["BeginNs EndNs Name pid Index", (T0 + 31, T0 + 80, "async-copy", 700, copy_index)],
    }
    (tmp_path / "out").mkdir()
    write_database(tmp_path / "out" / "results.db", tables)
    (tmp_path / "out" / "results.csv").write_text(csv_text())
    trace = rocproxy.import_trace(tmp_path / "out", tmp_path / "t")
    assert rows(trace.packets, "kernel time call stream") == [
        ("add(int, int)", T0 + 105, 3, 0),
        ("scale", T0 + 205, 4, 1),
    ]
    assert rows(trace.copies, "api time bytes direction") == [
        ("hipMemcpy", T0 + 20, 4096, "host_to_device")
    ]


def test_work_seen_through_hip_has_its_call_and_range(tmp_path):
    operation = "BeginNs EndNs dev-id queue-id Name pid Index"
    tables = {
        "HIP": [CALL, *HIP],
        "OPS": [
            operation,
            (T0 + 121, T0 + 150, 0, 0, "add(int, int)", 700, 3),
            (T0 + 151, T0 + 152, 0, 0, '"<barrier packet>"', 700, 9),
            (T0 + 221, T0 + 250, 0, 1, "CopyKernel", 700, 4),
        ],
        "COPY": [operation, (T0 + 31, T0 + 80, 0, 0, "CopyHostToDevice", 700, 1)],
        "rocTX": ["BeginNs EndNs pid Name __lane", (T0 + 99, T0 + 111, 700, "step", 701)],
    }
    trace = rocproxy.import_trace(write_database(tmp_path / "results.db", tables), tmp_path / "t")
    assert rows(trace.packets, "kernel time tid stream range") == [
        ("add(int, int)", T0 + 100, 701, 0, "step"),
        ("CopyKernel", T0 + 200, 701, 1, None),
    ]
    assert rows(trace.copies, "call bytes destination_gpu") == [(1, 4096, 0)]
