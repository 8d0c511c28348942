"""A rocpd database gives the tables of a recorded trace, and is never changed."""

import json
import sqlite3
from contextlib import closing

import pytest
from formats.databases import T0, change, rows, write_database

import rocproxy
from rocproxy import gate

STRINGS = [
    *("HIP_RUNTIME_API_EXT", "MARKER_CORE_RANGE_API", "roctxThreadRangeA", "hipLaunchKernel"),
    *("hipMemcpy", "hipStreamSynchronize", "hipGetDevice", "MEMORY_COPY_HOST_TO_DEVICE"),
]
HIP, MARKER, RANGE, LAUNCH, MEMCPY, SYNC, GET_DEVICE, UPLOAD = range(len(STRINGS))
SIZES = " ".join(f"{size}_size_{axis}" for size in ("grid", "workgroup") for axis in "xyz")


def run_tables(guid="a-1", pid=700, rank=None, suffix=None):
    """One process, whose row ids are not its pid and tid: an upload and two launches in a step."""
    variables = {} if rank is None else {"RANK": str(rank), "WORLD_SIZE": "2", "KEY": "hunter2"}
    regions = [(RANGE, 0, 900), (MEMCPY, 10, 90), (LAUNCH, 100, 110), (LAUNCH, 200, 210)]
    regions += [(SYNC, 300, 800), (GET_DEVICE, 810, 811)]
    events = [(1, MARKER, 11, '{"message": "step \\"1\\""}')]
    events += [(number, HIP, 10 + number, "{}") for number in range(2, 7)]
    events += [(7, None, 13, "{}"), (8, None, 14, "{}"), (9, None, 12, "{}")]
    events += [(10, MARKER, 17, '{"message": "done"}')]
    tables = {
        "string": ["id string", *enumerate(STRINGS)],
        "info_process": ["id nid pid environment", (1, 1, pid, json.dumps(variables))],
        "info_thread": ["id tid", (1, pid + 1)],
        "info_agent": [
            "id nid pid type absolute_index type_index name",
            (0, 1, 1, "CPU", 0, 0, "EPYC"),
            *((node, 1, 1, "GPU", node, node - 1, "gfx942") for node in (1, 2)),
        ],
        "info_kernel_symbol": [
            "id kernel_name display_name kernarg_segment_size group_segment_size "
            "private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count",
            (5, "_Z5scalePf.kd", "scale(float*)", 8, 0, 0, 16, 24, 0),
        ],
        "event": ["id category_id stack_id extdata", *events],
        "arg": [
            "id event_id name value",
            *((1, 2, "sizeBytes", "4096"), (2, 2, "kind", "HostToDevice")),
            *((3, 3, "stream", "0x7f10"), (4, 5, "stream", "0x7f10")),
        ],
        "region": [
            "id pid tid name_id start end event_id",
            *((n, 1, 1, name, T0 + a, T0 + b, n) for n, (name, a, b) in enumerate(regions, 1)),
        ],
        "track": ["id pid tid name_id", (1, 1, 1, MARKER)],
        "sample": ["id track_id timestamp event_id", (1, 1, T0 + 950, 10)],
        "kernel_dispatch": [
            "id pid tid agent_id kernel_id dispatch_id queue_id stream_id start end event_id "
            f"group_segment_size private_segment_size {SIZES}",
            (1, 1, 1, 2, 5, 2, 9, 3, T0 + 501, T0 + 703, 8, 0, 0, 512, 1, 1, 64, 1, 1),
            (2, 1, 1, 2, 5, 1, 9, 3, T0 + 121, T0 + 400, 7, 128, 0, 1024, 2, 1, 256, 1, 1),
        ],
        "memory_copy": [
            "id pid tid start end name_id src_agent_id dst_agent_id size stream_id event_id",
            (1, 1, 1, T0 + 21, T0 + 80, UPLOAD, 0, 2, 4096, 0, 9),
        ],
    }
    suffix = "_" + guid.replace("-", "_") if suffix is None else suffix
    return {f"rocpd_metadata{suffix}": ["tag value", ("schema_version", "3")]} | {
        f"rocpd_{name}{suffix}": [f"guid {names}", *((guid, *row) for row in cells)]
        for name, (names, *cells) in tables.items()
    }


@pytest.fixture
def database(tmp_path):
    (tmp_path / "out").mkdir()
    return write_database(tmp_path / "out" / "what? #1_results.db", run_tables())


def test_a_database_gives_work_calls_streams_and_ranges(database, tmp_path):
    before = database.read_bytes()
    trace = rocproxy.import_trace(database, tmp_path / "t")
    assert (database.read_bytes(), list(database.parent.iterdir())) == (before, [database])
    assert (trace.imported, trace.complete) == ("rocpd", True)
    assert rows(trace.packets, "symbol pid tid time start end grid_x grid_y lds") == [
        ("_Z5scalePf", 700, 701, T0 + 100, T0 + 121, T0 + 400, 1024, 2, 128),
        ("_Z5scalePf", 700, 701, T0 + 200, T0 + 501, T0 + 703, 512, 1, 0),
    ]
    assert rows(trace.packets, "call stream range") == [(2, 3, 'step "1"'), (3, 3, 'step "1"')]
    assert rows(trace.calls, "api stream bytes direction") == [
        ("hipMemcpy", 0, 4096, "host_to_device"),
        *[("hipLaunchKernel", 3, None, None)] * 2,
        ("hipStreamSynchronize", 3, None, None),
    ]
    assert rows(trace.copies, "call bytes source_agent destination_gpu") == [(1, 4096, "host", 1)]
    assert rows(trace.ranges, "name kind") == [('step "1"', "push"), ("done", "mark")]
    assert rows(trace.queues, "gpu agent") == [(1, "gfx942")]
    assert rows(trace.kernels, "name vgprs gpu") == [("scale(float*)", 24, 1)]

    gate.update(tmp_path / "b.toml", [trace])
    assert gate.check(tmp_path / "b.toml", trace).status == "holds"
    change(database, "UPDATE rocpd_kernel_dispatch_a_1 SET grid_size_x = 2048")
    wider = rocproxy.import_trace(database, tmp_path / "wider")
    assert gate.check(tmp_path / "b.toml", wider).status != "holds"


@pytest.mark.parametrize("suffix", [None, ""], ids=["tables of their own", "shared tables"])
def test_the_processes_of_a_merged_file_stay_apart_and_count_once(tmp_path, suffix):
    tables = run_tables("a-1", 700, rank=1, suffix=suffix)
    for name, table in run_tables("b-2", 800, rank=0, suffix=suffix).items():
        tables[name] = tables[name] + table[1:] if name in tables else table
    (tmp_path / "out").mkdir()
    write_database(tmp_path / "out" / "merged.db", tables)
    write_database(tmp_path / "out" / "one.db", run_tables("b-2", 800, rank=0))
    trace = rocproxy.import_trace(tmp_path / "out", tmp_path / "t")
    assert sorted(rows(trace.packets, "rank pid tid")) == [(0, 800, 801)] * 2 + [(1, 700, 701)] * 2
    assert "hunter2" not in trace.processes.to_csv()


def test_without_calls_work_has_the_range_whose_id_it_carries(database, tmp_path):
    change(
        database,
        """DELETE FROM rocpd_region_a_1 WHERE id > 1; DELETE FROM rocpd_memory_copy_a_1;
        UPDATE rocpd_event_a_1 SET stack_id = 11 WHERE id = 7""",
    )
    trace = rocproxy.import_trace(database, tmp_path / "t")
    assert rows(trace.packets, "range stream") == [('step "1"', 3), (None, 3)]
    assert {"calls", "submit_times", "copies"} <= trace.lacks


def test_a_dispatch_is_kept_if_a_row_that_it_names_is_missing(database, tmp_path):
    script = "UPDATE rocpd_kernel_dispatch_a_1 SET kernel_id = 6, event_id = NULL, dispatch_id = 5"
    trace = rocproxy.import_trace(change(database, f"{script} WHERE id = 1"), tmp_path / "t")
    assert rows(trace.packets, "kernel call") == [("scale(float*)", 2), (None, None)]
    assert [(one.cause, one.count) for one in trace.problems] == [("missing_packets", 3)]


def test_rows_that_are_still_in_the_journal_are_read(database, tmp_path):
    with closing(sqlite3.connect(database, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("UPDATE rocpd_memory_copy_a_1 SET size = 77")
        assert rocproxy.import_trace(database, tmp_path / "t").copies["bytes"].tolist() == [77]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("UPDATE rocpd_metadata_a_1 SET value = '4.1.0'", "has rocpd schema version '4.1.0'"),
        ("DELETE FROM rocpd_metadata_a_1", "names no schema version"),
        ("DELETE FROM rocpd_kernel_dispatch_a_1", "has no dispatch.*--kernel-trace"),
        ("DROP TABLE rocpd_event_a_1", "has no table 'rocpd_event_a_1'"),
        ("ALTER TABLE rocpd_region_a_1 DROP COLUMN name_id", "no such column: t.name_id"),
        ("UPDATE rocpd_kernel_dispatch_a_1 SET start = 'soon'", "'soon' as a row's start"),
        ("UPDATE rocpd_kernel_dispatch_a_1 SET start = NULL", "have no start"),
    ],
)
def test_a_refusal_names_its_cause(database, tmp_path, script, words):
    with pytest.raises(rocproxy.SourceError, match=words):
        rocproxy.import_trace(change(database, script), tmp_path / "t")


@pytest.mark.parametrize("kept", [4096, -1])
def test_a_file_that_is_cut_short_is_refused_even_beside_a_whole_one(database, tmp_path, kept):
    database.with_name("cut.db").write_bytes(database.read_bytes()[:kept])
    with pytest.raises(rocproxy.SourceError, match=r"cut\.db is cut short"):
        rocproxy.import_trace(database.parent, tmp_path / "t")
