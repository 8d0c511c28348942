"""Each rule reports the programs that show its pattern, and not their near misses."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rocproxy
from rocproxy.analysis.findings.examine import examine
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store

pytestmark = pytest.mark.mode("plain")
one_runtime = pytest.mark.runtimes("5.2")

REAL_GPU = Path(__file__).parents[2] / "formats/data/llamacpp_kernel_trace.csv"
TIMED_RULES = ["full_queue", "launch_bound", "idle_time"]

SCENES = (
    *("sync_each", "sync_pairs", "record_each", "upload_each", "flushed_launches"),
    *("many_records", "few_records", "tiny_uploads", "large_uploads", "tiny_moves", "large_moves"),
    *("device_steps", "copy_steps", "graph", "shuffled"),
    *("shared_stream", "shared_stream_large", "own_streams", "unused_streams", "used_streams"),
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
def test_each_pattern_is_found_where_it_is_and_nowhere_else(run_traced, runtime):
    trace = run_traced("findings", *SCENES).trace
    # An older HIP sends the same packets for these, and only a stack tells them apart.
    assert scenes_found(trace, SCENES) == {
        "sync_after_each_launch": ["sync_each", *["record_each"] * (runtime.version < (6, 0))],
        "system_fences": ["flushed_launches"],
        "barrier_runs": ["many_records"],
        "tiny_copies": ["tiny_uploads", "tiny_moves"],
        "graph_candidate": ["device_steps", "copy_steps", *["graph"] * (runtime.version < (6, 3))],
        "serialised_queue": ["shared_stream", "unused_streams"],
    }
    found, examination = by_name(trace), examine(trace)
    sizes = found["size"][["system_fences", "tiny_copies", "serialised_queue"]]
    assert sizes.tolist() == [60, 120, 180]
    assert found["where"]["system_fences"] == (
        "rank 4, queue 4001, packets 0-59, kernel produce(float*)"
    )
    (step,) = examination.steps[examination.steps["length"] > 1].itertuples()
    assert (step.repeats, step.launches, step.ranks) == (60, 900, [11, 12, 13])
    assert step.kernels == ["produce(float*)", *["refine(float*)"] * 3, "consume(float*)"]
    assert examination.not_judged["finding"].tolist() == TIMED_RULES


@one_runtime
def test_stacks_give_the_line_and_tell_calls_with_the_same_packets_apart(
    run_traced, build, run_cli
):
    scenes = ("sync_each", "record_each", "upload_each", "steps", "graph")
    trace = run_traced(build("findings", "-gdwarf-4"), *scenes, stacks=True).trace
    assert scenes_found(trace, scenes) == {
        "sync_after_each_launch": ["sync_each"],
        "graph_candidate": ["steps"],
    }
    launch, wait = trace.packets.iloc[:2].itertuples()
    assert wait.site.startswith("findings.hip:")
    assert wait.site != launch.site
    first = json.loads(run_cli("summary", trace.path, "--json", check=True).stdout)["findings"][0]
    assert (first["size"], first["unit"], first["queue"]) == (60, "launches", 1)
    assert (first["start"], first["end"], first["site"]) == (launch.time, wait.time, wait.site)
    text = run_cli("summary", trace.path, check=True).stdout
    assert "\nA synchronisation after each launch: 60 of 60 launches (100%) " in text
    place = f"rank 0, queue 1, packets 0-118, kernel produce(float*), from {wait.site}"
    assert f"\n  Where: {place}\n  Try: Launch the whole batch" in text


@pytest.mark.runtimes("6.3")
@pytest.mark.parametrize("speed", [{"eager": True}, {"kernel_us": 2000, "timing": True}])
def test_the_speed_of_the_simulator_changes_nothing(run_traced, speed):
    scenes = ("sync_each", "upload_each", "large_uploads", "small_queue")
    trace = run_traced("findings", *scenes, **speed).trace
    assert scenes_found(trace, scenes) == {"sync_after_each_launch": ["sync_each"]}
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


def test_a_real_gpu_that_is_kept_busy_has_no_findings(tmp_path):
    examination = examine(rocproxy.import_trace(REAL_GPU, tmp_path / "trace"))
    assert examination.findings.empty
    reasons = dict(examination.not_judged.to_numpy())
    assert reasons["system_fences"] == "the source lacks fences"
    assert not {"launch_bound", "graph_candidate"} & {*reasons}
