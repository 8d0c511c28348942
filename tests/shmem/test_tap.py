"""The tap, on the rocSHMEM stand-in under real Open MPI."""

import sys

import numpy as np
import pytest
from shmem import standin
from support.programs import build

from rocproxy.trace.files.snapshots import read_snapshot

pytestmark = pytest.mark.mode("plain")
one_runtime = pytest.mark.runtimes("5.2")

LAYOUT_NAMES = {
    "v2_openmpi": "2.x-openmpi",
    "v2_mpich": "2.x-mpich",
    "v3": "3.x",
    "v3_scatter": "3.x",
}


def commands(trace):
    return trace.shmem.query("source == 'device'")


def with_steps(*flags):
    """Return the driver that can also pause and die, and has a buffer with the rings' size."""
    scenes = standin.scenes_object()
    return build("shmem_tap", scenes, *standin.library("v3", *flags[:1]), *flags)


def on_two_pes(machine, *command, **options):
    return machine.trace(*standin.mpirun(), *command, compute=True, **options)


def assert_all_tapped(run, pes):
    ours, sent = commands(run.trace).sort_values(["pe", "index"]), run.sent
    assert run.trace.problems == []
    assert sorted(run.trace.processes["pe"]) == list(range(pes))
    assert set(run.trace.processes["pes"]) == {pes}
    assert ours[["pe", "queue"]].values.tolist() == sent[["pe", "queue"]].values.tolist()
    assert ours["seq"].tolist() == sent.groupby("pe").cumcount().tolist()
    moves = sent["command"].isin(["put", "p", "get", "put_nbi", "get_nbi"]).to_numpy()
    assert (
        ours[moves][["command", "peer", "dst", "bytes"]].values.tolist()
        == sent[moves][["command", "peer", "dst", "size"]].values.tolist()
    )
    assert (ours["start"] >= ours["time"]).fillna(False).all()


@one_runtime
@pytest.mark.parametrize("layout", LAYOUT_NAMES)
def test_each_layout_is_told_in_a_stripped_program(machine, layout):
    run = standin.trace(machine, "commands", layout=layout, stripped=True)
    assert_all_tapped(run, 2)
    assert set(run.trace.processes["shmem_layout"]) == {LAYOUT_NAMES[layout]}


def test_four_pes_are_tapped_on_every_runtime(machine):
    assert_all_tapped(standin.trace(machine, "commands", pes=4), 4)


@one_runtime
@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        ({"layout": "unknown"}, "does not know this version's transport"),
        ({"flags": ["-fno-rtti"]}, "has no RTTI"),
    ],
)
def test_an_unknown_build_runs_on_and_the_trace_says_so(machine, variant, cause):
    trace = standin.trace(machine, "commands", **variant).trace
    assert set(trace.processes["shmem_state"]) == {"unrecognised"}
    assert not trace.shmem_elements().any()
    assert [cause in str(one) for one in trace.problems if one.cause == "blind_spot"] == [True]


@one_runtime
def test_a_layout_that_rocshmem_reads_otherwise_keeps_its_bytes_undecoded(machine):
    run = standin.trace(machine, "commands", layout="v3_moved")
    assert commands(run.trace)["command"].tolist() == ["unknown"] * len(run.sent)
    assert {one.cause for one in run.trace.problems} == {"blind_spot", "undecoded_shmem"}


@one_runtime
def test_a_backend_without_rings_is_noted_whatever_the_program_allocates(machine):
    trace = on_two_pes(machine, with_steps(), "healthy=5", env=standin.BYPASS).trace
    assert trace.processes["shmem_state"].tolist() == ["no_rings"] * 2
    assert trace.processes["shmem_backend"].tolist() == ["ipc"] * 2
    assert trace.processes["shmem_version"].tolist() == ["rocSHMEM_v0.0.0_STANDIN"] * 2
    assert commands(trace).empty


@one_runtime
def test_a_buffer_with_the_size_of_rings_is_not_rocshmem(machine):
    run = machine.trace("ring_sized_buffer")
    assert (run.stdout, run.trace.problems) == ("0\n", [])
    assert run.trace.processes["shmem_state"].isna().tolist() == [True]


@one_runtime
def test_no_shmem_leaves_it_alone(machine):
    trace = standin.trace(machine, "commands", shmem=False).trace
    assert (len(trace.shmem), trace.problems) == (0, [])
    assert trace.processes["shmem_state"].isna().tolist() == [True] * 2


@one_runtime
def test_a_library_that_is_loaded_privately_is_tapped(machine):
    code = (
        "import ctypes as c, sys; c.CDLL(sys.argv[1]).main(2, (c.c_char_p * 2)(b'', b'healthy=5'))"
    )
    library = with_steps("-fPIC", "-shared", "-s")
    trace = on_two_pes(machine, sys.executable, "-c", code, library).trace
    assert len(commands(trace)) == 2 * 7


@one_runtime
def test_a_program_at_a_fixed_address_with_senseless_section_headers_is_tapped(machine, tmp_path):
    image = bytearray(with_steps("-fno-pie", "-no-pie", "-Wl,-z,noseparate-code").read_bytes())
    image[40:48], image[60:64] = b"\xf0" * 8, b"\xff" * 4  # e_shoff; e_shnum and e_shstrndx
    program = tmp_path / "odd"
    program.write_bytes(image)
    program.chmod(0o755)
    assert len(commands(on_two_pes(machine, program, "healthy=5").trace)) == 2 * 7


@one_runtime
def test_a_pause_leaves_commands_out_and_counts_them(machine):
    steps = ["healthy=1", "pause", "healthy=10", "resume", "healthy=2"]
    trace = on_two_pes(machine, with_steps(), *steps).trace
    ours = commands(trace)
    assert ours["seq"].tolist() == [0, 1, 2, 15, 16, 17, 18] * 2
    assert (ours["start"] >= ours["time"]).fillna(False).all()
    assert trace.processes["unrecorded_shmem"].tolist() == [12, 12]


@one_runtime
def test_the_time_window_applies(machine):
    trace = standin.trace(machine, "healthy=10", delay=1000).trace
    assert (len(trace.shmem), trace.processes["unrecorded_shmem"].tolist()) == (0, [12, 12])


@one_runtime
def test_what_a_full_spool_cannot_hold_is_counted(machine):
    trace = standin.trace(machine, "cpu_flood=40000", spool_limit=1 << 20).trace
    lost = trace.processes["lost_shmem"].sum()
    assert lost > 0
    assert len(commands(trace)) + lost == 2 * 40005


@one_runtime
def test_sigkill_loses_nothing_that_was_picked_up(machine):
    run = on_two_pes(machine, with_steps(), "flood=4000", "kill", check=False)
    assert commands(run.trace).groupby("pe").size().tolist() == [4005, 4005]
    for process in run.trace.processes["process"]:
        snapshot = read_snapshot(run.trace.path, process).shmem
        assert (snapshot.picked_up, snapshot.submitted) == (4005, 4005)
        assert snapshot.heartbeat is not None


@one_runtime
def test_a_million_elements_a_rank_arrive_whole(machine):
    trace = standin.trace(machine, "cpu_flood=1000000", timeout=600).trace
    assert trace.problems == []
    columns = ["source", "command", "pe", "queue", "seq", "dst", "start"]
    counts, origins = np.zeros((2, 4), int), set()
    for part in trace.scan("shmem", columns):
        puts = part.query("source == 'device' and command == 'put_nbi'")
        assert puts["start"].notna().all()
        for (pe, queue), ring in puts.groupby(["pe", "queue"]):
            seq = ring["seq"].to_numpy(np.int64)
            assert np.array_equal(seq, counts[pe, queue] + np.arange(len(ring)))
            counts[pe, queue] += len(ring)
            offsets = 8 * (queue * 250000 + seq)
            origins |= {(pe, one) for one in np.unique(ring["dst"].to_numpy(np.int64) - offsets)}
    assert counts.tolist() == [[250000] * 4] * 2
    assert len(origins) == 2
