"""An rpd database is read as its writer meant it: the tracer, or rocm-trace-lite."""

import pytest
from formats.databases import T0, change, rows, write_database

import rocproxy

STRINGS = [
    *("", "hipLaunchKernel", "hipExtModuleLaunchKernel", "hipMemcpyAsync", "hipMemsetAsync"),
    *("hipMalloc", "ptr=0x7f00 | size=0x200", "UserMarker", "step", "KernelExecution"),
    *("CopyDeviceToHost", "FillBuffer", "Marker", "scale(float*)", "gemm"),
]
ID = {text: number for number, text in enumerate(STRINGS)}
OP = "id gpuId queueId start end description_id opType_id"
API = "id pid tid start end apiName_id args_id"
LAUNCH = "api_ptr_id stream gridX gridY gridZ workgroupX workgroupY workgroupZ"


def tracer_tables(pids=(700,)):
    """Each process has a block of ids. The fill is tied to no call."""
    tables = {
        "rocpd_metadata": ["tag value", ("schema_version", "3")],
        "rocpd_string": ["id string", *enumerate(STRINGS)],
        "rocpd_api": [API],
        "rocpd_op": [OP],
        "rocpd_api_ops": ["api_id op_id"],
        "rocpd_kernelapi": [f"{LAUNCH} groupSegmentSize privateSegmentSize"],
        "rocpd_copyapi": ["api_ptr_id stream size width height kind"],
    }
    calls = [("hipLaunchKernel", ""), ("hipExtModuleLaunchKernel", ""), ("hipMemcpyAsync", "")]
    calls += [("hipMalloc", "ptr=0x7f00 | size=0x200")]
    work = [("scale(float*)", "KernelExecution"), ("gemm", "KernelExecution")]
    work += [("", "CopyDeviceToHost"), ("", "FillBuffer"), ("", "Marker")]
    for session, pid in enumerate(pids):
        first = (session << 32) + 1
        for n, (api, text) in enumerate(calls):
            times = T0 + 100 * n + 10, T0 + 100 * n + 20
            tables["rocpd_api"].append((first + n, pid, pid, *times, ID[api], ID[text]))
        tables["rocpd_api"].append((first + 9, pid, pid, T0, T0 + 99, ID["UserMarker"], ID["step"]))
        for n, (name, kind) in enumerate(work):
            times = T0 + 100 * n + 31, T0 + 100 * n + 77
            tables["rocpd_op"].append((first + n, 3 + session, 0, *times, ID[name], ID[kind]))
        tables["rocpd_api_ops"] += [(first + n, first + n) for n in range(3)]
        tables["rocpd_kernelapi"] += [
            (first, "0x0", 256, 2, 1, 128, 1, 1, 0, 0),
            (first + 1, "0x5a10", 1024, 1, 1, 256, 1, 1, 0, 0),
        ]
        tables["rocpd_copyapi"].append((first + 2, "0x5a10", 64, "", "", 2))
    return tables


def imported(tmp_path, tables, script=""):
    path = change(write_database(tmp_path / "trace.rpd", tables), script)
    return rocproxy.import_trace(path, tmp_path / "t")


def test_grids_count_work_items_and_work_is_tied_to_its_call(tmp_path):
    trace = imported(tmp_path, tracer_tables())
    assert rows(trace.packets, "kernel grid_x grid_y lds start stream range") == [
        ("scale(float*)", 256 * 128, 2, None, T0 + 31, 0, "step"),
        ("gemm", 1024, 1, None, T0 + 131, 1, None),
        ("__amd_rocclr_fillBufferAligned", None, None, None, T0 + 331, None, None),
    ]
    assert rows(trace.copies, "api bytes direction source_gpu stream") == [
        ("hipMemcpyAsync", 64, "device_to_host", 3, 1)
    ]
    assert rows(trace.calls, "api bytes")[-1] == ("hipMalloc", 512)
    assert "grids" not in trace.lacks


def test_each_process_of_a_file_keeps_its_own_work(tmp_path):
    trace = imported(tmp_path, tracer_tables([700, 800]))
    assert rows(trace.queues, "pid gpu recorded") == [(700, 3, 3), (800, 4, 3)]


@pytest.mark.parametrize(
    ("copy_type", "grid"), [("MEMORY_COPY_DEVICE_TO_HOST", 256), ("Marker", None)]
)
def test_a_grid_is_kept_if_it_is_the_packets_and_null_if_that_is_unclear(tmp_path, copy_type, grid):
    script = f"""UPDATE rocpd_string SET string = '{copy_type}'
        WHERE string IN ('CopyDeviceToHost', 'FillBuffer')"""
    trace = imported(tmp_path, tracer_tables(), script)
    assert rows(trace.packets, "grid_x") == [(grid,), (1024,)]
    assert ("grids" in trace.lacks) == (grid is None)


def test_rocm_trace_lite_keeps_sizes_and_ranges_among_its_operations(tmp_path):
    launch = "hwq=0x7f00 wg=64,1,1 grid=640,3,1"
    tables = {
        "rocpd_metadata": ["tag value", ("pid", "700")],
        "rocpd_string": ["id string", *enumerate(STRINGS)],
        "rocpd_api": [API],
        "rocpd_api_ops": ["api_id op_id"],
        "rocpd_op": [
            f"{OP} completionSignal",
            (1, 1, 0x7F0000001000, T0 + 5, T0 + 9, ID["gemm"], ID["KernelExecution"], launch),
            (2, -1, 0, T0, T0 + 7, ID["step"], ID["UserMarker"], None),
        ],
    }
    trace = imported(tmp_path, tables)
    assert rows(trace.packets, "pid kernel grid_x grid_y workgroup_x") == [
        (700, "gemm", 640, 3, 64)
    ]
    assert (rows(trace.ranges, "name"), rows(trace.queues, "gpu")) == ([("step",)], [(1,)])


def test_an_unknown_version_is_refused(tmp_path):
    with pytest.raises(rocproxy.SourceError, match="has rpd schema version '4'"):
        imported(tmp_path, tracer_tables(), "UPDATE rocpd_metadata SET value = '4'")
