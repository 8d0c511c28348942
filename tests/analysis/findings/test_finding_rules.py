"""Each rule reports the programs that show its pattern, and not their near misses."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from capture.spools import Recording, dispatch, packets
from support.runtimes import NEWEST_TREE

import rocproxy
from rocproxy.analysis.findings.examine import examine
from rocproxy.capture.spool.layout import EventKind, FactKey
from rocproxy.text import duration, numbered
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store

pytestmark = pytest.mark.mode("plain")
one_runtime = pytest.mark.runtimes("5.2")

IMPORTED = Path(__file__).parents[2] / "formats/data/layers_kernel_trace.csv"
TIMED_RULES = ["full_queue", "launch_bound", "idle_time"]

SCENES = (
    *("sync_each", "record_each", "upload_each", "flushed_launches", "blocking_launches"),
    *("many_records", "few_records", "tiny_uploads", "large_uploads", "tiny_moves", "large_moves"),
    *("device_steps", "large_steps", "graph", "shuffled"),
    *("copy_steps", "value_steps", "pageable_steps", "temporaries", "busy_set_up"),
    *("odd_rows", "even_rows", "spills", "lone_threads", "one_thread", "early_load", "late_load"),
    *("shared_stream", "shared_stream_large", "own_streams", "handed_over"),
    *("unused_streams", "many_streams", "streams_in_sequence"),
)


def by_name(trace):
    return rocproxy.findings(trace).set_index("finding")


def scenes_found(trace, scenes):
    found = by_name(trace)["ranks"].drop("odd_rank", errors="ignore")
    return {name: [scenes[rank] for rank in ranks] for name, ranks in found.items()}


def relabelled(trace, retime=None):
    """Return a simulated trace as if a GPU had run it. `retime` gives packets other times."""
    for launch in trace.launches:
        store.write_launch(trace.path, replace(launch, simulator=None))
    for part in trace.parts("packets") if retime else ():
        table = pq.read_table(part.path)
        rank, index = table["rank"][0].as_py(), table["index"].to_numpy()
        times = dict(zip(("time", "start", "end", "depth"), retime(rank, index), strict=True))
        parts.write_part(part.path, arrays.with_columns(table, pa.table(times)))
    return rocproxy.load(trace.path)


def in_order(index, every, takes):
    """Return time, start, end and depth of packets that can start 5 us after they are sent."""
    time = 10**9 + index * every
    start = time[0] + 5000 + (index - index[0]) * max(every, takes)
    return time, start, start + takes, index - index[0] - (start + takes).searchsorted(time + 5001)


@pytest.mark.runtimes("5.2", "6.3")
def test_each_pattern_is_found_where_it_is_and_nowhere_else(run_traced, build):
    trace = run_traced("findings", *SCENES, env={"MODULE": str(build("kernels"))}).trace
    assert scenes_found(trace, SCENES) == {
        "host_stalls": ["sync_each", "copy_steps", "value_steps", "temporaries"],
        "pageable_copies": ["pageable_steps"],
        "allocations_in_steps": ["temporaries"],
        "sync_after_each_launch": ["blocking_launches"],
        "system_fences": ["flushed_launches"],
        "barrier_runs": ["many_records"],
        "tiny_copies": ["tiny_uploads", "tiny_moves"],
        "split_copies": ["odd_rows"],
        "scratch_use": ["spills"],
        "small_workgroups": ["lone_threads"],
        "late_code_load": ["late_load"],
        "graph_candidate": ["device_steps"],
        "streams_share_queue": ["many_streams"],
        "serialised_queue": ["shared_stream"],
    }
    examination = examine(trace)
    found = examination.findings.set_index("finding")
    sizes = found["size"][["host_stalls", "pageable_copies", "allocations_in_steps", "tiny_copies"]]
    assert sizes.tolist() == [240, 60, 60, 120]
    assert found["where"]["system_fences"] == (
        "rank 3, queue 3001, packets 0-59, kernel produce(float*)"
    )
    evidence = found["evidence"]
    assert evidence["split_copies"] == (
        "3 calls of hipMemcpy2DAsync became 300 copies, 100 each on average."
    )
    assert evidence["pageable_copies"].endswith("hipMemcpyAsync uploads 256 KiB, 60 times.")
    assert evidence["scratch_use"].startswith("spill(float*) has 4,016 B of scratch")
    assert evidence["small_workgroups"].startswith("produce(float*) has a workgroup of 1, in 60 ")
    assert found["api"]["late_code_load"] == "hipModuleLoad"
    assert found["time_ns"].dropna().is_monotonic_decreasing

    sent = trace.packets.query(f"rank == {SCENES.index('many_streams')} and origin == 'user'")
    for queue, streams in sent.groupby("queue")["stream"].unique().items():
        text = f"queue {queue} has {numbered('stream', sorted(streams))}"
        assert (text in evidence["streams_share_queue"]) == (len(streams) > 1)

    steps = examination.steps[examination.steps["length"].isin([2, 5])]
    assert steps[["length", "repeats"]].to_numpy().tolist() == [[5, 60], [2, 60]]
    assert steps["streams"].iloc[1] == [*range(1, 9)]
    assert examination.not_judged["finding"].tolist() == TIMED_RULES


@pytest.mark.runtimes("6.3")
def test_without_calls_the_packets_show_what_they_can(run_traced):
    scenes = ("sync_each", "record_each", "tiny_uploads", "tiny_moves", "steps", "graph", "spills")
    trace = run_traced("findings", *scenes, calls=False).trace
    assert scenes_found(trace, scenes) == {
        "sync_after_each_launch": ["sync_each"],
        "tiny_copies": ["tiny_uploads", "tiny_moves"],
        "graph_candidate": ["steps"],
        "scratch_use": ["spills"],
    }
    assert by_name(trace)["evidence"]["tiny_copies"].endswith("move at most 8 KiB.")
    reasons = dict(examine(trace).not_judged.to_numpy())
    assert reasons["host_stalls"] == "the trace has no HIP calls"


@one_runtime
def test_a_stall_has_its_call_its_line_and_the_time_waited(run_traced, build, run_cli):
    run = run_traced(build("findings", "-gdwarf-4"), "value_steps", stacks=True, kernel_us=200)
    calls = run.trace.calls
    waits = calls[calls["api"].isin(["hipMemcpyAsync", "hipStreamSynchronize"])]
    waited, site = (waits["end"] - waits["start"]).sum(), waits["site"].iloc[0]
    assert site.startswith("findings.hip:")
    (stall,) = json.loads(run_cli("summary", run.trace.path, "--json").stdout)["findings"]
    assert [stall[name] for name in ("finding", "size", "time_ns", "api", "site")] == [
        *("host_stalls", 60, waited, "hipMemcpyAsync", site)
    ]
    assert stall["evidence"] == (
        f"It waits for the GPU in 60 calls, for {duration(waited)} (simulated GPU) in all: "
        f"hipMemcpyAsync at {site} reads back 4 B with a synchronisation, 60 times."
    )
    text = run_cli("summary", run.trace.path, check=True).stdout
    assert f"\n  Where: rank 0, hipMemcpyAsync, from {site}\n  Try: Keep the result on" in text


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (["./app", "python"], "If their arguments stay the same"),
        (["/opt/my env/bin/python3.13t", "app.py"], "If the shapes stay the same"),
        (["python", "-m", "app"], "If the shapes stay the same"),
    ],
)
def test_advice_is_in_the_terms_of_the_program(tmp_path, command, advice):
    recording = Recording(tmp_path)
    process = recording.process()
    process.event(EventKind.FACT, "".join(f"{word}\0" for word in command), key=FactKey.COMMAND)
    for kernel in range(5):
        process.kernel(0x1000 + 64 * kernel, f"kernel{kernel}")
    process.queue()
    process.submit(packets(*[dispatch(0x1000 + 64 * kernel, 0x0B02) for kernel in range(5)] * 20))
    process.exit()
    assert by_name(recording.finish())["advice"]["graph_candidate"].startswith(advice)


@pytest.mark.parametrize("is_opencl", [False, True])
def test_a_barrier_after_each_launch_proves_no_wait_in_opencl(tmp_path, is_opencl):
    recording = Recording(tmp_path)
    process = recording.process()
    process.kernel(0x1000, "work")
    process.kernel(0x2000, "__amd_rocclr_scheduler" if is_opencl else "__amd_rocclr_initHeap")
    process.queue()
    barrier = (0x1503).to_bytes(56, "little") + (0xC0).to_bytes(8, "little")
    process.submit(packets(*[dispatch(0x1000, 0x0B02), barrier] * 60))
    process.exit()
    found = examine(recording.finish())
    assert found.findings["finding"].tolist() == ["sync_after_each_launch"] * (not is_opencl)
    assert ("sync_after_each_launch" in found.not_judged["finding"].tolist()) == is_opencl


@pytest.mark.runtimes("6.3")
def test_loads_are_found_where_no_step_repeats(run_traced, build):
    trace = run_traced("findings", "shuffled_loads", env={"MODULE": str(build("kernels"))}).trace
    assert by_name(trace)["size"].to_dict() == {"late_code_load": 60}


@pytest.mark.newest_only(reason="Debian 12 has no OpenCL for AMD GPUs")
def test_an_opencl_flush_is_no_synchronisation(run_traced, build):
    env = {"OCL_ICD_VENDORS": str(NEWEST_TREE / "etc" / "OpenCL" / "vendors")}
    examination = examine(run_traced(build("opencl_flushes", "-lOpenCL"), env=env).trace)
    (finding,) = examination.findings.itertuples()
    assert (finding.finding, finding.size) == ("small_workgroups", 60)
    assert "clEnqueueNDRangeKernel" in finding.advice


@pytest.mark.runtimes("6.3")
@pytest.mark.parametrize("speed", [{"eager": True}, {"kernel_us": 2000, "timing": True}])
def test_the_speed_of_the_simulator_changes_nothing(run_traced, speed):
    scenes = ("sync_each", "upload_each", "large_uploads", "small_queue")
    trace = run_traced("findings", *scenes, **speed).trace
    assert scenes_found(trace, scenes) == {"host_stalls": ["sync_each"]}
    assert examine(trace).idle.empty


@one_runtime
def test_a_rank_is_odd_if_it_differs_much_from_a_majority(run_traced):
    scenes = ("launches", "more_launches", "one_more_launch", "launches")
    trace = run_traced("findings", *scenes).trace
    odd = by_name(trace).loc["odd_rank"]
    assert (odd["ranks"], odd["size"]) == ([1], 59)
    assert odd["evidence"].startswith(
        "Rank 1 has 120 launches of produce(float*), where the median of 4 ranks is 61."
    )
    assert by_name(rocproxy.load(trace.path, ranks=[0, 2, 3])).empty


@pytest.mark.runtimes("6.3")
def test_a_queue_is_full_if_the_host_gets_a_whole_ring_ahead(run_traced):
    scenes = ("small_queue", "more_launches")
    trace = relabelled(run_traced("findings", *scenes, kernel_us=2000).trace)
    full = by_name(trace).loc["full_queue"]
    assert (full["ranks"], full["size"]) == (
        [0],
        (trace.packets.query("rank == 0").depth >= 57).sum(),
    )
    assert examine(trace).not_judged.to_numpy().tolist() == [
        ["idle_time", "judging needs --timing"]
    ]


@pytest.mark.runtimes("6.3")
@pytest.mark.parametrize("timing", [True, False])
def test_launches_set_the_pace_if_kernels_are_shorter(run_traced, timing):
    kernel_ns = [4000, 6000, 6000, 30_000]  # one is launched every 10 us
    trace = run_traced("findings", *["launches"] * 4, timing=timing).trace
    found = by_name(relabelled(trace, lambda rank, at: in_order(at, 10_000, kernel_ns[rank])))
    if not timing:  # then only the depth shows who keeps up
        assert found["ranks"].to_dict() == {"launch_bound": [0, 1, 2]}
        return
    assert found["ranks"].to_dict() == {
        "odd_rank": [3],
        "idle_time": [0, 1, 2],
        "launch_bound": [0],
    }
    assert found["size"].tolist() == [60 * 24_000, 59 * 14_000, 60]
    assert found["evidence"]["launch_bound"].endswith("than they run: 354 us in all.")
    # Where one finding names the cause of all the idle time, that is not reported again.
    assert by_name(rocproxy.load(trace.path, ranks=[0])).index.tolist() == ["launch_bound"]


@pytest.mark.runtimes("6.3")
def test_idle_time_is_split_by_what_the_queue_waited_for(run_traced, run_cli):
    scenes = ("sync_each", "record_each", "launches")
    trace = run_traced("findings", *scenes, timing=True).trace

    def retime(rank, index):
        time, start, end, depth = in_order(
            index, *[(10_000, 1000), (10, 1000), (10_000, 1000)][rank]
        )
        pause = np.where((rank == 2) & (index >= 30), 10**7, 0)
        return time + pause, start + pause, end + pause, depth

    trace = relabelled(trace, retime)
    assert examine(trace).idle[["rank", "cause", "gaps", "idle_ns"]].to_numpy().tolist() == [
        [0, "sync", 59, 59 * 14_000],
        [0, "latency", 59, 59 * 5000],
        [1, "barrier", 59, 59 * 1000],
        [2, "pause", 1, 10_004_000],
        [2, "host", 58, 58 * 4000],
        [2, "latency", 59, 59 * 5000],
    ]
    idle = by_name(trace).loc["idle_time"]
    assert (idle["ranks"], idle["size"]) == ([0, 1, 2], 59 * 25_000 + 58 * 4000)
    assert (idle["rank"], idle["end"] - idle["start"]) == (0, 19_000)
    assert idle["evidence"].endswith("This leaves out 10.0 ms in a few long pauses of the host.")
    lines = [line.split() for line in run_cli("summary", trace.path).stdout.splitlines()]
    assert ["Queue", "Pause", "Sync", "Latency", "Host", "Barrier"] in lines


def test_an_imported_gpu_that_is_kept_busy_has_no_findings(tmp_path):
    examination = examine(rocproxy.import_trace(IMPORTED, tmp_path / "trace"))
    assert examination.findings.empty
    reasons = dict(examination.not_judged.to_numpy())
    assert reasons["system_fences"] == "the source lacks fences"
    assert not {"launch_bound", "graph_candidate"} & {*reasons}
