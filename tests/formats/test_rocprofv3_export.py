"""The exports in rocprofv3's formats look like its own files, and own up to what they lack."""

import csv
import json
from pathlib import Path

import pytest
from capture.spools import BOOT
from capture.timeline import record_timeline
from formats.scene import HALF, NAMES, SIMULATOR, record_scene, record_two_hosts

import rocproxy
from rocproxy.formats.rocprofv3.records import SHAPE
from rocproxy.trace.files import parts

SAMPLES = Path(__file__).with_name("data")
GEMM, JIT, HUGE, FORMULA = NAMES
LEFT_OUT = {"other_packets": 2, "open_ranges": 1, "shmem": 3}


@pytest.fixture(scope="module", params=[1, 100], ids=["a part for each row", "one part"])
def trace(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "FULL_PART_ROWS", request.param)
        return record_scene(tmp_path_factory.mktemp("scene"))


def read(path, *columns):
    with path.open(newline="", encoding="utf-8") as file:
        return [tuple(row[name] for name in columns) for row in csv.DictReader(file, strict=True)]


def dispatches_of(trace):
    rows = trace.packets.query("kind == 'dispatch'").sort_values(["queue", "index"])
    rows = rows.fillna({"start": rows["time"], "end": rows["time"]})
    return rows[["queue", "kernel", "start", "end", "scratch", *SHAPE]].to_numpy().tolist()


def lines(path):
    return path.read_text().split("\n")


def test_the_csv_files_have_rocprofv3s_headers_and_quoting(trace, tmp_path):
    done = rocproxy.export(trace, "rocprofv3-csv", tmp_path)
    first_rows = {
        "kernel_trace": f'"KERNEL_DISPATCH","Agent 1",1,0,7,1,1,"{GEMM}",1,{BOOT + 100},'
        f"{BOOT + 300},1024,16,4,4,16,1024,1,1,1048576,1,1",
        "memory_copy_trace": '"MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",0,"Agent 0","Agent 1",7,'
        f"{BOOT + 640},{BOOT + 880}",
        "marker_api_trace": f'"MARKER_CORE_API","inner",100,7,8,{BOOT + 5},{BOOT + 60}',
    }
    for kind, row in first_rows.items():
        real = lines(SAMPLES / f"filtered_{kind}.csv")
        assert lines(tmp_path / f"100_{kind}.csv")[:2] == [real[0], row]
    assert lines(tmp_path / "100_kernel_stats.csv")[:3] == [
        lines(SAMPLES / "filtered_hip_api_stats.csv")[0],
        f'"{GEMM}",2,300,150.000000,42.86,100,200,70.710678',
        '"triton$jit$1$, ""fused""",1,300,300.000000,42.86,300,300,0.00000000e+00',
    ]
    assert done.left_out == LEFT_OUT | {"copy_sizes": 1}


def test_the_csv_has_every_dispatch_with_its_name_and_times(trace, tmp_path):
    done = rocproxy.export(trace, "rocprofv3-csv", tmp_path)
    columns = "Kernel_Name", "Queue_Id", "Dispatch_Id", "Start_Timestamp", "End_Timestamp"
    rows = read(tmp_path / "100_kernel_trace.csv", *columns)
    assert [(name, int(q), int(n), int(a) - BOOT, int(b) - BOOT) for name, q, n, a, b in rows] == [
        (GEMM, 1, 1, 100, 300),
        (JIT, 1, 2, 200, 500),
        (HUGE, 1, 3, 300, 300),
        (f"'{FORMULA}", 1, 4, 300, 400),
        (GEMM, 1, 5, 610, 710),
        (JIT, 2, 6, 950, 950),
    ]
    assert done.notes[0].startswith("No GPU times: for 1 dispatch or copy.")


def test_the_json_resolves_as_its_readers_resolve_it(trace, tmp_path):
    done = rocproxy.export(trace, "rocprofv3-json", tmp_path / "out.json")
    (entry,) = json.loads(done.path.read_text())["rocprofiler-sdk-tool"]
    records, symbols, strings = entry["buffer_records"], entry["kernel_symbols"], entry["strings"]
    assert records["kernel_dispatch"][0] == {
        "kind": 11,
        "operation": 2,
        "thread_id": 7,
        "correlation_id": {"internal": 1, "external": 0},
        "start_timestamp": BOOT + 100,
        "end_timestamp": BOOT + 300,
        "dispatch_info": {
            "agent_id": {"handle": 1},
            "queue_id": {"handle": 1},
            "kernel_id": 1,
            "dispatch_id": 1,
            "private_segment_size": 16,
            "group_segment_size": 700,
            "workgroup_size": {"x": 1024, "y": 1, "z": 1},
            "grid_size": {"x": 1 << 20, "y": 1, "z": 1},
        },
        "stream_id": {"handle": 0},
    }
    ran = [symbols[one["dispatch_info"]["kernel_id"]] for one in records["kernel_dispatch"]]
    assert [symbol["truncated_kernel_name"] for symbol in ran] == [*NAMES, GEMM, JIT]
    assert (ran[0]["kernel_name"], ran[0]["group_segment_size"]) == (f"{HALF}.kd", 600)

    def operation(record):
        return strings["buffer_records"][record["kind"]]["operations"][record["operation"]]

    (copy,) = records["memory_copy"]
    assert (operation(copy), copy["bytes"]) == ("MEMORY_COPY_HOST_TO_DEVICE", 4096)
    messages = {pair["key"]: pair["value"] for pair in strings["marker_api"]}
    marked = {messages[one["correlation_id"]["internal"]]: one for one in records["marker_api"]}
    assert {label: operation(one) for label, one in marked.items()} == {
        "inner": "roctxRangePushA",
        "mark": "roctxMarkA",
        "-step": "roctxRangePushA",
    }
    assert entry["metadata"]["rocproxy"]["left_out"] == done.left_out == LEFT_OUT


def test_a_simulated_untimed_trace_says_so_in_its_files(tmp_path):
    trace = record_scene(tmp_path, timed=False, simulator=SIMULATOR)
    done = rocproxy.export(trace, "rocprofv3-csv", tmp_path / "out")
    kinds = "agent_info", "kernel_trace", "marker_api_trace", "memory_copy_trace"
    assert done.files == [*(f"simulated_100_{kind}.csv" for kind in kinds), "export.json"]
    assert read(done.path / done.files[0], "Product_Name")[1][0].startswith("Simulated")
    times = read(done.path / done.files[1], "Start_Timestamp", "End_Timestamp")
    assert times == [(str(BOOT + time),) * 2 for time in (10, 20, 40, 50, 600, 950)]

    done = rocproxy.export(trace, "rocprofv3-json", tmp_path / "out.json")
    about = json.loads(done.path.read_text())["rocprofiler-sdk-tool"][0]["metadata"]["rocproxy"]
    assert (about["simulated"], about["timed"], about["notes"]) == (True, False, done.notes)
    assert [note.split(":")[0] for note in done.notes] == ["Simulated GPU", "No GPU times"]


def test_each_process_has_its_own_files_or_entry(tmp_path):
    trace = record_two_hosts(tmp_path)

    def dispatches(path):
        entries = json.loads(path.read_text())["rocprofiler-sdk-tool"]
        return [len(entry["buffer_records"]["kernel_dispatch"]) for entry in entries]

    folder = rocproxy.export(trace, "rocprofv3-json", tmp_path / "each").path
    assert [dispatches(folder / f"{name}_results.json") for name in ("100", "100-2")] == [[1], [2]]
    done = rocproxy.export(trace, "rocprofv3-json", tmp_path / "all.json")
    assert dispatches(done.path) == [1, 2]
    assert done.notes[-1].startswith("Many processes: TraceLens reads only the first of these 2.")


@pytest.mark.parametrize("sample", ["layers", "blur", "filtered"])
def test_an_imported_trace_exports_in_every_format_and_imports_again(sample, tmp_path):
    first = rocproxy.import_trace(SAMPLES / f"{sample}_kernel_trace.csv", tmp_path / "first")
    for to in ("perfetto", "csv", "rocprofv3-json", "rocprofv3-csv"):
        done = rocproxy.export(first, to, tmp_path / to)
        assert done.notes[0].startswith("Imported: from rocprofv3.")
    (path,) = (tmp_path / "rocprofv3-json").glob("*_results.json")
    records = json.loads(path.read_text())["rocprofiler-sdk-tool"][0]["buffer_records"]
    assert len(records["kernel_dispatch"]) == len(first.packets)
    (path,) = done.path.glob("*_kernel_trace.csv")
    assert dispatches_of(rocproxy.import_trace(path, tmp_path / "again")) == dispatches_of(first)


def test_a_recorded_trace_imports_again_with_equal_dispatches(tmp_path):
    trace = record_timeline(tmp_path)
    done = rocproxy.export(trace, "rocprofv3-csv", tmp_path / "out")
    again = rocproxy.import_trace(done.path, tmp_path / "again")
    assert len(dispatches_of(trace)) == 7
    assert dispatches_of(again) == dispatches_of(trace)
    assert again.queues["gpu"].tolist() == [0, 0, 1]


def test_importing_an_export_does_not_make_it_real_timed_or_complete(tmp_path):
    path = record_scene(tmp_path, timed=False, simulator=SIMULATOR).path
    done = rocproxy.export(
        rocproxy.load(path, window=(None, BOOT + 700)), "rocprofv3-csv", tmp_path / "out"
    )
    again = rocproxy.import_trace(done.path, tmp_path / "again")
    assert (again.simulated, again.timed, again.complete) == (True, False, False)
    assert again.packets["kernel"].tolist() == [GEMM, JIT, HUGE, FORMULA, GEMM]


def test_importing_an_export_gives_ranges_their_names_back(trace, tmp_path):
    done = rocproxy.export(trace, "rocprofv3-csv", tmp_path / "out")
    ranges = rocproxy.import_trace(done.path, tmp_path / "again").ranges
    assert ranges["name"].tolist() == ["-step", "inner", "mark"]
    assert ranges["path"].tolist() == ["-step", "-step/inner", "-step/mark"]
