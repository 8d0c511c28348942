"""What Perfetto's own trace processor finds in an export."""

from pathlib import Path

import numpy as np
import pytest
from capture.spools import BOOT, Recording, packets
from formats import scene
from formats.scene import NAMES, SIMULATOR, record_scene, record_two_hosts
from support.perfetto import query

import rocproxy
from rocproxy.formats.export import task as export_task
from rocproxy.formats.perfetto import arrows
from rocproxy.trace.files import parts

GEMM, JIT, HUGE, FORMULA = NAMES
QUERIES = {
    "slices": f"""select category, track.name, slice.name, ts - {BOOT}, dur
        from slice join track on track.id = track_id order by ts, dur""",
    "flows": f"""select a.name, a.ts - {BOOT}, b.name, b.ts - {BOOT} from flow
        join slice a on a.id = slice_out join slice b on b.id = slice_in order by 2, 4""",
    "counters": f"""select name, ts - {BOOT}, value
        from counter join counter_track t on t.id = track_id order by name, ts""",
    "arguments": f"""select ts - {BOOT}, substr(key, 7), display_value
        from slice join args using (arg_set_id) where key glob 'debug.*'""",
    "processes": """select distinct pid, process.name
        from process join process_track using (upid) order by pid""",
}


def exported(trace, folder):
    done = rocproxy.export(trace, "perfetto", folder / "out.pftrace")
    return query(done.path, **QUERIES) | {"export": done}


@pytest.fixture(scope="module", params=[1, 100], ids=["a part for each row", "one part"])
def timed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("timed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "FULL_PART_ROWS", request.param)
        return exported(record_scene(folder), folder)


def slices(found, category):
    return [row[1:] for row in found["slices"] if row[0] == category]


def test_overlapping_packets_are_neither_lost_nor_moved_and_keep_their_names(timed):
    first, second = "Queue 1 on GPU 0", "Queue 2 on GPU 0"
    assert slices(timed, "packet") == [
        (second, "barrier_and", 40, 270),
        (first, GEMM, 100, 200),
        (first, JIT, 200, 300),
        (first, HUGE, 300, 0),
        (first, FORMULA, 300, 100),
        (first, GEMM, 610, 100),
        (second, "barrier_and", 630, 270),
        (f"{second}, as submitted", JIT, 950, 0),
    ]
    assert slices(timed, "copy") == [("Copies, host to device", "host to device", 640, 240)]


def test_ranges_and_rocshmem_have_their_tracks(timed):
    assert slices(timed, "range") == [
        ("Thread 7 ranges", "inner", 5, 55),
        ("Thread 7 ranges", "-step", 5, 795),
        ("Thread 7 marks", "mark", 70, 0),
        ("Thread 7 ranges", "open", 940, -1),
    ]
    assert slices(timed, "rocshmem") == [
        ("rocSHMEM commands", "put", 1000, 1500),
        ("rocSHMEM commands", "get", 2000, 1500),
        ("rocSHMEM commands (no end)", "put_nbi", 3000, 0),
    ]


def test_arrows_lead_from_a_producer_to_its_waiter_and_from_a_submit_to_its_work(timed):
    assert [flow for flow in timed["flows"] if flow[0] != "submit"] == [
        (GEMM, 100, "wait ends", 310),
        (GEMM, 610, "barrier_and", 630),
        ("host to device", 640, "wait ends", 900),
    ]
    sent = sorted([(time, start) for _, _, time, start, _ in scene.PACKETS if start] + [(605, 640)])
    assert [(flow[1], flow[3]) for flow in timed["flows"] if flow[0] == "submit"] == sent


def test_counters_show_depth_and_bytes(timed):
    steps = {}
    for name, time, value in timed["counters"]:
        steps.setdefault(name, {}).setdefault(value, time)
    assert steps == {
        "Copies, bytes so far": {4096: 605},
        "Queue 1 on GPU 0, depth": {0: 10, 1: 40, 2: 600},
        "Queue 2 on GPU 0, depth": {0: 30, 1: 950},
        "rocSHMEM, bytes so far": {64: 1000, 72: 2000, 104: 3000},
    }


def test_a_grid_is_labelled_in_work_items_and_in_blocks(timed):
    assert {key: value for time, key, value in timed["arguments"] if time == 100} == {
        "grid_work_items": "1048576 x 1 x 1",
        "grid_blocks": "1024 x 1 x 1",
        "block_work_items": "1024 x 1 x 1",
        "kind": "dispatch",
        "barrier": "true",
        "acquire": "system",
        "release": "system",
        "origin": "user",
        "lds": "700",
        "scratch": "16",
        "index": "0",
        "completion_signal": "0xffffffffffffffc0",
    }


def test_a_simulated_untimed_trace_says_so_and_has_no_durations(tmp_path):
    found = exported(record_scene(tmp_path, timed=False, simulator=SIMULATOR), tmp_path)
    assert [(track, time, length) for track, _, time, length in slices(found, "packet")] == [
        (f"Queue {queue} on simulated GPU 0, as submitted", time, 0)
        for queue, _, time, *_ in scene.PACKETS
    ]
    assert [(flow[1], flow[3]) for flow in found["flows"]] == [(10, 30), (600, 620), (605, 620)]
    assert found["processes"][0][1].startswith("[SIMULATED] app")
    notes = found["export"].notes
    assert [note.split(":")[0] for note in notes] == ["Simulated GPU", "No GPU times"]
    assert [name for _, name, *_ in slices(found, None)] == notes


def test_hosts_are_lined_up_and_equal_pids_stay_apart(tmp_path):
    found = exported(record_two_hosts(tmp_path), tmp_path)
    times = [time + BOOT - 10**18 for *_, time, _ in slices(found, "packet")]
    assert times == [0, 10**9, 10**9 + 1]
    assert [name for _, name in found["processes"]] == [
        "rank 0: app 'an argument' (pid 100 on a)",
        "rank 1: app 'an argument' (pid 100 on b)",
    ]


def test_random_overlaps_and_far_arrows_survive_small_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(export_task, "_BATCH_ROWS", 97)
    monkeypatch.setattr(arrows, "_BUCKET_BITS", 6)
    random, count = np.random.default_rng(1), 500
    starts = np.arange(2 * count) + random.integers(0, 150, 2 * count)
    ends = starts + random.integers(0, 200, 2 * count)
    awaited = random.integers(0, count, count)
    recording = Recording(tmp_path, features={"timing": True})
    process = recording.process()
    process.queue()
    sent = [scene.launch(scene.HALF, signal + 1) for signal in range(count)]
    process.submit(packets(*sent, *(scene.barrier(signal + 1) for signal in awaited)))
    process.times(1, np.arange(2 * count), BOOT + starts, BOOT + ends)
    process.exit()
    done = rocproxy.export(recording.finish(), "perfetto", tmp_path / "out")

    index = "extract_arg({}.arg_set_id, 'debug.index')".format
    found = query(
        done.path,
        times=f"""select ts - {BOOT}, dur from slice s
            where category = 'packet' order by {index("s")}""",
        flows=f"""select {index("a")}, b.ts + b.dur - {BOOT} from flow
            join slice a on a.id = slice_out join slice b on b.id = slice_in
            where a.category = 'packet' order by 1, 2""",
        submits="select count(*) from flow join slice s on s.id = slice_out where name = 'submit'",
    )
    assert found["times"] == list(zip(starts, ends - starts, strict=True))
    forward = [(a, ends[b]) for b, a in enumerate(awaited, count) if ends[a] < ends[b]]
    assert found["flows"] == sorted(forward)
    assert found["submits"] == [(2 * count,)]
    assert done.left_out == {"backward_dependencies": count - len(forward)}


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("harsh")
def test_a_hip_programs_packets_and_copies_all_arrive(run_traced, build, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "round_trip.hip"
    trace = run_traced(build(example), gpus=2, timing=True).trace
    found = exported(trace, tmp_path)
    for category, rows in (("packet", trace.packets), ("copy", trace.copies)):
        starts, lengths = (
            rows["start"].fillna(rows["time"]),
            (rows["end"] - rows["start"]).fillna(0),
        )
        expected = sorted(zip(starts - BOOT, lengths, strict=True))
        assert [(start, length) for *_, start, length in slices(found, category)] == expected
    assert len(slices(found, "packet")) >= 40
    calls = trace.calls.sort_values("start")
    expected = zip(calls["api"], calls["start"] - BOOT, calls["end"] - calls["start"], strict=True)
    assert [row[1:] for row in slices(found, "call")] == [*expected]
    assert sum(flow[0] == "hipLaunchKernel" for flow in found["flows"]) >= 40
