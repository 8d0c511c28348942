"""HIP's calls are recorded, and each packet and copy names the one that sent it."""

import re
import shutil
import sys

import pandas as pd
import pytest
from support.launch import run_process
from support.programs import PROGRAMS
from support.runtimes import RUNTIMES

pytestmark = [pytest.mark.mode("plain"), pytest.mark.every_runtime]

LOGGED = re.compile(
    r"\x1b\[32m ?(hip\w+) \((.*)\)|\b(hip\w+): Returned (hip\w+)|\w+ ?Header = (0x\w+)"
)
ONLY_ASKS = {"hipGetDevice", "hipGetLastError"}


def rows(table, *columns):
    chosen = table[list(columns)].astype(object)
    return [*map(tuple, chosen.where(chosen.notna(), None).to_numpy())]


def logged_calls(text):
    """Return the name, arguments, result and packet headers of each outermost call in HIP's log."""
    calls, depth = [], 0
    for name, arguments, returned, result, header in LOGGED.findall(text):
        if name and not depth:
            calls.append({"api": name, "arguments": arguments, "headers": []})
        if name:
            depth += 1
        elif returned and depth:
            depth -= 1
            calls[-1]["result"] = result
        elif header and depth:
            calls[-1]["headers"].append(int(header, 0))
    return [call for call in calls if call["api"] not in ONLY_ASKS]


@pytest.fixture(scope="module")
def every_kind(run_traced):
    return run_traced("hip_calls", "every_kind", env={"AMD_LOG_LEVEL": "5"})


def test_calls_and_their_packets_equal_hips_own_log(every_kind):
    every_kind.assert_whole()
    calls, packets = every_kind.trace.calls, every_kind.trace.packets
    # HIP 5.2 starts its log during the first call.
    calls = calls.iloc[1:]
    logged = logged_calls(every_kind.stderr.partition("hipMalloc: Returned")[2])

    assert calls["api"].tolist() == [call["api"] for call in logged]
    assert (calls["result"] == 0).tolist() == [call["result"] == "hipSuccess" for call in logged]
    sent = [packets.loc[packets["call"] == call, "header"].tolist() for call in calls["call"]]
    assert sent == [call["headers"] for call in logged]
    for call, said in zip(calls.itertuples(), logged, strict=True):
        if call.api in ("hipMalloc", "hipMemcpy", "hipMemcpyAsync", "hipMemcpyDtoD"):
            assert str(call.bytes) in re.split(r"[, ]+", said["arguments"])


def test_a_packet_or_copy_lies_within_its_call_and_has_its_stream(every_kind):
    trace = every_kind.trace
    for table in (trace.packets, trace.copies):
        joined = table.merge(trace.calls, on="call", suffixes=("", "_of_call"))

        assert len(joined) == len(table)
        assert rows(joined, "api", "stream") == rows(joined, "api_of_call", "stream_of_call")
        assert joined["time"].between(joined["start_of_call"], joined["end_of_call"]).all()


def test_streams_are_numbered_as_they_are_created_and_a_number_never_recurs(every_kind):
    launched = every_kind.trace.packets.query("origin == 'user'")

    assert rows(launched, "grid_x", "stream") == [(1, 0), (2, 1), (3, 2), (4, 3)]


def test_copies_fills_and_allocations_have_their_size_direction_and_memory(every_kind):
    sized = every_kind.trace.calls.dropna(subset="bytes")

    assert rows(sized, "api", "bytes", "direction", "host_memory") == [
        ("hipMalloc", 64 << 20, None, None),
        ("hipMalloc", 1 << 20, None, None),
        ("hipHostMalloc", 2 << 20, None, "pinned"),
        ("hipMemcpy", 100, "host_to_device", "pageable"),
        ("hipMemcpyAsync", 1 << 20, "device_to_host", "pinned"),
        ("hipMemcpyDtoD", 300, "device_to_device", None),
        ("hipMemcpy2DAsync", 512, "host_to_device", "pinned"),
        ("hipMemcpyToSymbol", 64, "host_to_device", "pageable"),
        ("hipMemsetD32Async", 200, None, None),
    ]


def test_hips_version_is_recorded(every_kind, runtime):
    [version] = every_kind.trace.processes["hip_version"]

    assert version.startswith(f"{runtime.name}.")


def test_a_call_is_blocking_exactly_if_it_waits_for_its_stream(run_traced, run_sim):
    calls = run_traced("hip_calls", "blocking").trace.calls.iloc[5:]
    claims = "".join("01"[blocking] for blocking in calls["blocking"].tolist())

    assert len(claims) == 15
    assert run_sim("hip_calls", "blocking", claims, timeout=20).stdout == ""


def test_a_function_is_recorded_however_it_was_found(run_traced, runtime):
    trace = run_traced("hip_calls", "ways").trace

    # Each thread's own default stream gets a number when it is first used.
    expected = [(4, 0), (8, 1)]
    if runtime.version >= (6, 1):
        expected += [(12, 2), (12, 3)]
    if runtime.version >= (6, 2):
        expected += [(16, 1)]
    assert rows(trace.calls.query("api == 'hipMemsetAsync'"), "bytes", "stream") == expected
    assert trace.packets.query("kind == 'dispatch'")["call"].notna().all()


@pytest.mark.runtimes("6.3")
def test_a_wheels_own_copy_of_hip_is_recorded(run_traced, runtime, build, tmp_path):
    bundled = tmp_path / "libamdhip64-1a2b3c.so"
    shutil.copy(runtime.libraries / "libamdhip64.so.6", bundled)
    run_process(["patchelf", "--set-soname", bundled.name, bundled])
    script = (PROGRAMS / "ctypes_hip.py").read_text().replace("libamdhip64.so.5", str(bundled))

    trace = run_traced(sys.executable, "-c", script, build("kernels")).trace

    assert trace.packets.query("origin == 'user'")["api"].tolist() == ["hipModuleLaunchKernel"] * 15
    assert trace.processes["hip_version"][0].startswith("6.3.")


# HIP 5.2 never ends the capture of a branch.
@pytest.mark.runtimes(*(runtime.name for runtime in RUNTIMES[1:]))
def test_captured_calls_send_nothing_and_the_graphs_launch_owns_its_kernels(run_traced):
    trace = run_traced("hip_calls", "graph").trace

    assert rows(trace.calls.query("kind == 'launch'"), "stream", "captured") == [
        (1, True),
        (2, True),
        (2, False),
    ]
    assert not trace.packets["call"].isin(trace.calls.query("captured")["call"]).any()
    assert sorted(rows(trace.packets.query("origin == 'user'"), "grid_x", "api", "stream")) == [
        (1, "hipGraphLaunch", 1),
        (2, "hipGraphLaunch", 1),
        (3, "hipLaunchKernel", 2),
    ]


@pytest.mark.runtimes("6.3")
def test_a_run_of_polls_is_one_row(run_traced):
    polls = run_traced("hip_calls", "polls").trace.calls.query("kind == 'poll'")

    assert rows(polls, "api", "polls", "result") == [
        ("hipEventQuery", 1000, 600),
        ("hipStreamQuery", 1, 0),
    ]


@pytest.mark.runtimes("6.3")
def test_packets_that_hips_own_threads_send_get_no_call(run_traced):
    run = run_traced("hip_calls", "every_kind", env={"AMD_DIRECT_DISPATCH": "0"})

    run.assert_whole()
    assert (run.trace.calls["kind"] == "launch").sum() == 4
    assert run.trace.packets.query("origin == 'user'")["call"].isna().tolist() == [True] * 4


@pytest.mark.runtimes("6.3")
def test_without_calls_the_packets_are_the_same(run_traced, every_kind):
    trace = run_traced("hip_calls", "every_kind", calls=False).trace

    assert trace.complete
    assert not trace.has_calls
    assert trace.calls.empty
    assert trace.packets[["call", "api", "stream"]].isna().all(axis=None)
    kernels = (one.packets["kernel"].dropna().astype(str) for one in (trace, every_kind.trace))
    pd.testing.assert_series_equal(*kernels, check_index=False)


@pytest.mark.runtimes("6.3")
def test_other_profilers_of_hip_see_the_same_calls_as_untraced(run_traced, run_sim, build):
    env = {"LD_PRELOAD": str(build("hip_profiler", "-shared", "-fPIC"))}
    untraced = run_sim("hip_calls", "every_kind", env=env)
    traced = run_traced("hip_calls", "every_kind", env=env)

    assert untraced.stdout.count("callback hipLaunchKernel\n") == 4
    assert untraced.stdout.count("wrapper hipMalloc\n") == 2
    assert traced.stdout == untraced.stdout
    assert (traced.trace.calls["api"] == "hipMalloc").sum() == 2


@pytest.mark.runtimes("6.3")
def test_a_library_that_starts_before_libc_does_not_hide_hip(run_traced, build):
    first = build("stack_library", "-DFRAME=8", "-shared", "-fPIC", "-Wl,-z,initfirst")
    trace = run_traced("hip_calls", "polls", env={"LD_PRELOAD": str(first)}).trace

    assert trace.complete
    assert trace.calls["api"][0] == "hipMalloc"
