"""Clients that reach the runtime from OpenCL, OpenMP and Python."""

import pytest
from support.runtimes import NEWEST_TREE

from rocproxy.analysis.summary import summarize

pytestmark = pytest.mark.every_runtime

SUM = f"{sum(range(1024))}\n"


def user_launches(run):
    user = run.trace.packets.query("origin == 'user'")
    return user[["kernel", "grid_x", "workgroup_x"]].to_numpy().tolist()


@pytest.mark.newest_only(reason="Debian 12 has no OpenCL for AMD GPUs")
def test_opencl_is_traced_whole(trace_whole, build):
    env = {"OCL_ICD_VENDORS": str(NEWEST_TREE / "etc" / "OpenCL" / "vendors")}
    run = trace_whole(build("opencl_launches", "-lOpenCL"), env=env)

    assert run.stdout == SUM
    assert user_launches(run) == [["mark", 64 * groups, 64] for groups in range(1, 13)]
    copies = summarize(run.trace).copies
    assert copies[["direction", "copies", "bytes"]].to_numpy().tolist() == [
        ["host_to_device", 1, 4096],
        ["device_to_host", 1, 4096],
    ]


def test_openmp_offload_is_traced_whole(trace_whole):
    run = trace_whole("openmp_regions", env={"OMP_TARGET_OFFLOAD": "MANDATORY"})

    assert run.stdout == SUM
    packets = run.trace.packets
    assert packets[["kind", "grid_x", "workgroup_x"]].to_numpy().tolist() == (
        [["dispatch", 256, 64]] * 10
    )
    assert packets["kernel"].str.fullmatch(r"__omp_offloading_\w+_main_l\d+").all()


def test_hip_through_ctypes_is_traced_whole(trace_whole, build):
    run = trace_whole("ctypes_hip", build("kernels"))

    assert run.stdout == "42\n"
    assert user_launches(run) == [["touch", 64 * groups, 64] for groups in range(1, 16)]
