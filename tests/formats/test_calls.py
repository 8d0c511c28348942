"""HIP's calls in every export, with the streams, gaps and memory that they explain."""

import json
from pathlib import Path

import pandas as pd
import pytest
from capture.spools import BOOT
from formats.scene import CALLS, NAMES, record_calls
from support.perfetto import query

import rocproxy
from rocproxy.trace.files import parts

SAMPLES = Path(__file__).with_name("data")
GEMM, JIT, *_ = NAMES
RETURNED = [(n, name, start, end) for n, (name, _, start, end, _) in enumerate(CALLS, 1) if end]
LEFT_OUT = {"other_packets": 1, "open_calls": 2, "call_arguments": 9, "repeated_polls": 39}
QUERIES = {
    "threads": f"""select track.name, parent.name, s.name, s.ts - {BOOT}, s.dur from slice s
        join track on track.id = s.track_id left join slice parent on parent.id = s.parent_id
        where s.category in ('call', 'range') order by track.name, s.ts, s.depth""",
    "flows": f"""select extract_arg(a.arg_set_id, 'debug.call'), b.name, b.ts - {BOOT},
        extract_arg(b.arg_set_id, 'debug.stream') from flow
        join slice a on a.id = slice_out join slice b on b.id = slice_in
        where a.category = 'call' order by 1, 3""",
    "arguments": f"""select category, ts - {BOOT}, substr(key, 7), display_value
        from slice join args using (arg_set_id) where key glob 'debug.*'""",
    "answers": f"""select track.name, slice.name, ts - {BOOT}, dur from slice
        join track on track.id = track_id where category in ('gap', 'stream') order by 1, 3""",
    "graphs": "select name from slice where name glob 'Launches *'",
    "memory": f"""select name, ts - {BOOT}, value from counter
        join counter_track t on t.id = track_id where name glob 'Memory*' order by name, ts""",
}


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """A part for each row, so that nothing can rely on meeting in one batch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "FULL_PART_ROWS", 1)
        return record_calls(tmp_path_factory.mktemp("calls"))


@pytest.fixture(scope="module")
def perfetto(trace, tmp_path_factory):
    done = rocproxy.export(trace, "perfetto", tmp_path_factory.mktemp("out") / "out.pftrace")
    return query(done.path, **QUERIES) | {"export": done}


def arguments(found, *event):
    return {key: value for *where, key, value in found["arguments"] if tuple(where) == event}


def test_calls_nest_in_their_threads_ranges_even_if_they_share_a_moment(perfetto):
    main, other = (f"Thread {tid} ranges and HIP calls" for tid in (7, 8))
    assert perfetto["threads"] == [
        (main, None, "hipMalloc", 10, 10),
        (main, None, "hipHostMalloc", 20, 10),
        (main, None, "hipMalloc", 30, 10),
        (main, None, "=step", 100, 100),
        (main, "=step", "inner", 100, 50),
        (main, "inner", "hipMemcpyAsync", 100, 20),
        (main, "inner", "hipLaunchKernel", 120, 30),
        (main, "=step", "hipGraphLaunch", 155, 45),
        (main, None, "hipStreamQuery", 210, 190),
        (main, None, "hipFree", 1000, 8_999_000),
        (main, None, "hipLaunchKernel", 9_000_100, 100),
        (main, None, "last", 9_000_210, 20),
        (main, None, "hipEventSynchronize", 9_000_220, -1),
        (other, None, "hipStreamSynchronize", 140, -1),
    ]
    assert perfetto["export"].left_out == {}


def test_a_call_has_its_arguments_and_says_if_it_never_returned(perfetto):
    assert arguments(perfetto, "call", 100) == {
        "call": "4",
        "kind": "copy",
        "stream": "1",
        "bytes": "512",
        "direction": "host_to_device",
        "host_memory": "pinned",
        "blocking": "false",
        "result": "0",
        "range": "=step/inner",
    }
    assert arguments(perfetto, "call", 210)["polls"] == "40"
    assert arguments(perfetto, "call", 140) == {
        "call": "10",
        "kind": "synchronize",
        "stream": "1",
        "blocking": "true",
        "never_returned": "true",
    }
    assert perfetto["export"].notes[0].startswith("Never returned: 2 HIP calls.")


def test_arrows_lead_from_a_call_to_all_that_it_sent(perfetto):
    assert perfetto["flows"] == [
        (4, "host to device", 130, 1),
        (5, GEMM, 300, 1),
        (6, JIT, 310, 2),
        (6, JIT, 320, 2),
        (6, "barrier_and", 330, 2),
        (9, GEMM, 9_000_300, 0),
    ]


def test_gaps_streams_graphs_and_memory_have_their_answers(perfetto):
    assert perfetto["answers"] == [
        ("Longest gaps", "GPU idle: hipFree", 520, 8_999_780),
        ("Streams", "Stream 1 on queue 1", 100, 300),
        ("Streams", "Stream 2 on queue 2", 155, 245),
        ("Streams", "Null stream on queue 1", 9_000_100, 300),
    ]
    assert arguments(perfetto, "gap", 520)["cause_ns"] == "8999000"
    first = arguments(perfetto, "stream", 100)
    assert (first["kernels"], first["kernel_ns"], first["copied_bytes"]) == ("1", "100", "512")
    assert perfetto["graphs"] == [
        ("Launches in graphs: 1 call sent 2 kernels in 3 packets, with 3 doorbells.",),
        ("Launches outside graphs: 2 calls sent 2 kernels in 2 packets, with 2 doorbells.",),
    ]
    assert perfetto["memory"] == [
        ("Memory held, GPU 0", 20, 4096),
        ("Memory held, GPU 0", 1000, 0),
        ("Memory held, pinned", 30, 512),
    ]


def test_an_untimed_window_keeps_its_arrows_and_claims_no_memory_held(tmp_path):
    piece = rocproxy.load(record_calls(tmp_path, False).path, window=(BOOT + 25, BOOT + 165))
    done = rocproxy.export(piece, "perfetto", tmp_path / "out")
    found = query(done.path, **QUERIES)
    assert found["flows"] == [(4, "host to device", 110, 1), (5, GEMM, 120, 1), (6, JIT, 160, 2)]
    assert found["memory"] == []
    assert any(note.startswith("Memory held: it has no counter") for note in done.notes)


def test_the_csv_joins_packets_to_calls_and_keeps_labels_text(trace, tmp_path):
    folder = rocproxy.export(trace, "csv", tmp_path).path
    calls, packets = (pd.read_csv(folder / f"{table}.csv") for table in ("calls", "packets"))
    assert calls["call"][calls["duration"].isna()].tolist() == [10, 11]
    joined = packets.merge(calls, on=["process", "call", "api", "stream"], suffixes=("_sent", ""))
    assert sorted(joined[["call", "duration", "range"]].fillna("").to_numpy().tolist()) == [
        [5, 30, "'=step/inner"],
        *[[6, 45, "'=step"]] * 3,
        [9, 100, ""],
    ]


def test_rocprofv3s_csv_joins_work_to_its_call_and_shares_no_other_id(trace, tmp_path):
    done = rocproxy.export(trace, "rocprofv3-csv", tmp_path)

    def lines(kind):
        return (tmp_path / f"100_{kind}.csv").read_text().splitlines()

    def read(kind, *columns):
        return pd.read_csv(tmp_path / f"100_{kind}.csv")[[*columns]].to_numpy().tolist()

    assert lines("hip_api_trace") == [
        (SAMPLES / "blur_hip_api_trace.csv").read_text().splitlines()[0],
        *(
            f'"HIP_RUNTIME_API","{name}",100,7,{number},{BOOT + start},{BOOT + end}'
            for number, name, start, end in RETURNED
        ),
    ]
    ids = "Correlation_Id", "Stream_Id"
    assert read("kernel_trace", *ids) == [[5, 1], [6, 2], [6, 2], [12, 0], [9, 0]]
    assert read("memory_copy_trace", *ids) == [[4, 1]]
    assert read("marker_api_trace", "Correlation_Id") == [[13], [14], [15]]
    assert '"hipLaunchKernel",2,130,65.000000,1.445e-03,30,100,49.497475' in lines("hip_api_stats")
    kind = '"MEMORY_ALLOCATION","MEMORY_ALLOCATION'
    assert lines("memory_allocation_trace") == [
        '"Kind","Operation","Agent_Id","Allocation_Size","Address","Correlation_Id",'
        '"Start_Timestamp","End_Timestamp"',
        f'{kind}_ALLOCATE","Agent 1",4096,"0x00007f0000001000",1,{BOOT + 10},{BOOT + 20}',
        f'{kind}_ALLOCATE","Agent 0",512,"0x0000000000002000",2,{BOOT + 20},{BOOT + 30}',
        f'{kind}_FREE","",0,"0x00007f0000001000",8,{BOOT + 1000},{BOOT + 9_000_000}',
    ]
    assert done.left_out == LEFT_OUT | {"copy_sizes": 1}


def test_rocprofv3s_json_names_each_call_and_allocation(trace, tmp_path):
    done = rocproxy.export(trace, "rocprofv3-json", tmp_path / "out.json")
    (entry,) = json.loads(done.path.read_text())["rocprofiler-sdk-tool"]
    records, kinds = entry["buffer_records"], entry["strings"]["buffer_records"]

    def identity(one):
        return one["correlation_id"]["internal"], kinds[one["kind"]]["operations"][one["operation"]]

    assert {kinds[one["kind"]]["kind"] for one in records["hip_api"]} == {"HIP_RUNTIME_API"}
    assert [
        (*identity(one), one["start_timestamp"] - BOOT, one["end_timestamp"] - BOOT)
        for one in records["hip_api"]
    ] == RETURNED
    work = records["memory_copy"] + records["kernel_dispatch"]
    streams = [(identity(one)[0], one["stream_id"]["handle"]) for one in work]
    assert streams == [(4, 1), (5, 1), (6, 2), (6, 2), (12, 0), (9, 0)]
    assert [
        (*identity(one), one["agent_id"]["handle"], one["address"], one["allocation_size"])
        for one in records["memory_allocation"]
    ] == [
        (1, "MEMORY_ALLOCATION_ALLOCATE", 1, "0x00007f0000001000", 4096),
        (2, "MEMORY_ALLOCATION_ALLOCATE", 0, "0x0000000000002000", 512),
        (8, "MEMORY_ALLOCATION_FREE", 0, "0x00007f0000001000", 0),
    ]
    assert entry["metadata"]["rocproxy"]["left_out"] == done.left_out == LEFT_OUT


def test_an_export_with_calls_imports_again_with_its_ranges(trace, tmp_path):
    piece = rocproxy.load(trace.path, window=(None, BOOT + 450))  # where all work has a call
    done = rocproxy.export(piece, "rocprofv3-csv", tmp_path / "out")
    again = rocproxy.import_trace(done.path, tmp_path / "again")
    assert again.packets[["kernel", "start", "range"]].to_numpy().tolist() == [
        [GEMM, BOOT + 300, "=step/inner"],
        [JIT, BOOT + 310, "=step"],
        [JIT, BOOT + 320, "=step"],
    ]
