"""ROCTx ranges and marks, through the real runtime."""

import signal
import subprocess

import pytest
from support.programs import PROGRAMS, ROOT

from rocproxy.analysis.ranges import inside


def once(test):
    """For a test that depends on neither the runtime nor the simulator's mode."""
    return pytest.mark.runtimes("5.2")(pytest.mark.mode("plain")(test))


def rows(frame, *columns):
    picked = frame[list(columns)].astype(object)
    return [tuple(row) for row in picked.where(picked.notna(), None).to_numpy()]


@pytest.fixture(scope="module")
def nested(run_traced):
    return run_traced("ranges", "nested")


@pytest.fixture(scope="module")
def library(build):
    """With the name and the symbol version of ROCm's."""
    script = PROGRAMS / "own_roctx.map"
    flags = f"-Wl,-soname,libroctx64.so.4,--version-script={script}"
    return build("own_roctx", "-shared", "-fPIC", flags)


def test_ranges_before_hsa_init_across_threads_and_left_open_are_all_kept(nested):
    nested.assert_whole()
    ranges = nested.trace.ranges
    assert rows(ranges, "kind", "name", "path", "depth", "open") == [
        ("push", "main", "main", 0, False),
        ("push", "step", "main/step", 1, False),
        ("mark", "here", "main/step/here", 2, False),
        ("start", "first", "first", 0, False),
        ("start", "second", "second", 0, False),
        ("start", "third", "third", 0, False),
        ("push", "worker", "worker", 0, False),
        ("push", "left open", "left open", 0, True),
    ]
    assert ranges["end"].isna().equals(ranges["open"])
    assert ranges["parent"].dropna().tolist() == ranges["id"][:2].tolist()
    assert ranges["name"][ranges["tid"] != ranges["pid"]].tolist() == ["worker"]


def test_levels_are_returned_and_one_pop_too_many_is_negative(nested):
    assert nested.stdout == "0 1 1 0 -1\n"


def test_a_packet_has_its_threads_innermost_range_or_else_the_newest_started(nested):
    paths = ["main", "main/step", None, None, "third", "first", "worker", None, "left open"]
    assert rows(nested.trace.packets, "range") == [(path,) for path in paths]
    assert nested.trace.copies["range"].tolist() == ["main/step"]


def test_the_packets_inside_a_named_range_are_found_at_any_depth(nested):
    def grids(name):
        found = inside(nested.trace.ranges, nested.trace.packets, name)
        return [packets["grid_x"].tolist() for _, packets in found]

    assert grids("main") == [[1, 2]]
    assert grids("step") == grids("main/step") == [[2]]
    assert grids("first") == [[5, 6, 7]]
    assert grids("second") == [[]]
    assert grids("here") == grids("never") == []


@once
def test_a_linked_library_gets_every_call_and_its_answers_are_returned(
    nested, run_traced, build, library, tmp_path
):
    (tmp_path / "libroctx64.so.4").symlink_to(library)
    program = build("ranges", "-Wl,--no-as-needed", library)
    run = run_traced(program, "nested", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert run.stdout == "0 1 1 0 -2\n"
    assert "mark here\nstop 6999\nstop 6998\nstop 7000\nstop 7000\n" in run.stderr
    assert rows(run.trace.ranges, "path", "open") == rows(nested.trace.ranges, "path", "open")
    assert rows(run.trace.packets, "range") == rows(nested.trace.packets, "range")


@once
def test_a_library_that_is_loaded_locally_is_found_too(run_traced, library):
    run = run_traced("ranges", "local_library", env={"ROCTX_LIBRARY": str(library)})
    assert run.stdout == "1\n"
    assert run.trace.ranges["name"].tolist() == ["by handle", "forwarded"]


@once
def test_a_late_packet_keeps_the_range_in_which_it_was_reserved(run_traced):
    trace = run_traced("ranges", "late", 200_000).trace  # more than one batch lies between
    assert rows(trace.packets, "range") == [("reserved",), (None,)]
    assert trace.ranges["name"].tolist() == ["reserved", *(f"step {n}" for n in range(200_000))]
    assert trace.complete


@once
def test_a_unique_name_for_each_step_reaches_its_packet(run_traced):
    trace = run_traced("ranges", "steps", 60_000).trace
    assert trace.packets["range"].tolist() == [*(f"train/step {n}" for n in range(60_000)), "train"]


@once
def test_open_ranges_and_paused_counts_survive_sigkill(run_traced):
    trace = run_traced("ranges", "killed", check=False).trace
    assert trace.returncode == -signal.SIGKILL
    assert rows(trace.ranges, "name", "open") == [("job", True), ("step", True)]
    assert rows(trace.packets, "index", "range") == [(5, "step")]
    assert [(problem.cause, problem.count) for problem in trace.problems] == [("paused", 5)]


@once
def test_without_hsa_a_parent_and_its_child_have_their_own_ranges_times_and_status(run_traced):
    run = run_traced("ranges", "forked", check=False)
    ranges = run.trace.ranges.merge(run.trace.processes, on="process").sort_values("start")
    assert rows(ranges, "path", "exit_status") == [("parent", 3), ("child", 10)]
    before, after = map(int, run.stdout.split())
    assert before - 2000 <= ranges["end"].iloc[0] <= after + 2000
    assert run.trace.complete


@once
def test_names_stay_text_whatever_they_hold(run_traced):
    names = run_traced("ranges", "odd_names").trace.ranges["name"].tolist()
    assert names == ["", "<b>\x1b[2J=1+1 \\xff é", *("x" * n for n in (30, 31, 32, 62, 4096))]


@once
def test_ranges_that_never_end_are_bounded_and_the_trace_says_so(run_traced):
    run = run_traced("ranges", "never_ended")
    assert run.stdout == "299\n"
    assert run.trace.ranges["name"].value_counts().to_dict() == {"r": 256, "s": 65536}
    (problem,) = run.trace.problems
    assert "roctxRangePop missing" in problem.message
    assert "roctxRangeStop missing" in problem.message


def test_paused_packets_are_forwarded_and_counted_and_the_others_keep_their_indices(run_traced):
    run = run_traced("ranges", "paused")
    trace = run.trace
    assert rows(trace.packets, "index", "range") == [(n, "outer") for n in range(1000, 1010)]
    assert rows(trace.queues, "submitted", "recorded", "paused", "missing") == [(1010, 10, 1000, 0)]
    assert [len(queue.index) for queue in run.log if not queue.internal] == [1010]
    assert trace.copies["bytes"].tolist() == [16]
    assert trace.ranges["name"].tolist() == ["outer"]
    causes = {problem.cause: problem.count for problem in trace.problems}
    assert causes == {"paused": 1000, "unrecorded_copies": 1, "unrecorded_ranges": 1}


def test_one_thread_is_paused_and_resumed_apart_from_the_others(run_traced):
    trace = run_traced("ranges", "paused_thread").trace
    assert rows(trace.packets, "index", "grid_x") == [(3, 2), (4, 3), (9, 5), (10, None)]
    assert [str(problem) for problem in trace.problems] == [
        "As requested, the trace leaves out 7 packets sent while recording was paused."
    ]


def test_a_chunk_does_not_span_more_indices_than_its_records_can_hold(build):
    program = build("long_pause", f"-I{ROOT / 'hooks' / 'shim'}")
    assert subprocess.check_output(program, text=True).split() == ["0", str(2**32 + 3)]
