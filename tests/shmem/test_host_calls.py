"""rocSHMEM's host calls: from its MPI calls by default, and by name with --shmem-api."""

import pandas as pd
import pytest
from shmem import standin
from support.launch import run_process
from support.programs import build

from rocproxy.capture.shmem.patches import plan

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

NONE = -1
# The scene `host_calls`, as MPI sees it: command and bytes. A barrier is in each allocation.
THROUGH_MPI = [
    *[("barrier", NONE)] * 3,
    *((way, size) for way in ("put", "get") for size in (8, 16, 24, 32)),
    *[("put", 8), ("quiet", NONE), ("put", 8), ("get", 8), ("get", 8)],
    *[("amo_fop", 8), ("amo_fop", 8), ("amo_fcas", 8), ("quiet", NONE), ("quiet", NONE)],
    *[("barrier", NONE), ("test", NONE), ("test", NONE), ("barrier", NONE)],
    *[("team_broadcast", 40), ("team_reduce", 48)],
]
OWN_MPI_LEFT_OUT = [("barrier", NONE), ("put", 24), ("quiet", NONE), ("barrier", NONE)]


def rows_of(trace, source, pe=0):
    return trace.shmem[(trace.shmem["source"] == source) & (trace.shmem["pe"] == pe)]


def listed(rows, *columns):
    values = rows[list(columns)].itertuples(index=False)
    return [tuple(NONE if pd.isna(value) else value for value in row) for row in values]


def notes(trace):
    return {note for notes in trace.processes["shmem_notes"] for note in notes}


def host_program(layout, *flags):
    return build("shmem_host", "-O2", *standin.library(layout), *flags)


@pytest.mark.parametrize("layout", ["v2_openmpi", "v3"])
def test_a_stripped_program_shows_its_host_calls_and_not_the_proxys(machine, layout):
    trace = standin.trace(machine, "host_calls", "commands", layout=layout, stripped=True).trace
    assert (trace.complete, notes(trace)) == (True, set())
    for pe in (0, 1):
        rows = rows_of(trace, "host", pe)
        assert listed(rows, "command", "bytes")[: len(THROUGH_MPI)] == THROUGH_MPI
        assert set(rows["command"][len(THROUGH_MPI) :]) == {"barrier"}
        assert rows["peer"].dropna().tolist() == [1 - pe] * 15
        assert (rows["end"] - rows["start"]).ge(0).fillna(False).all()
        assert rows["api"].isna().all()


@pytest.mark.parametrize("variant", [("v2_openmpi", "-no-pie", "-Wl,-z,now"), ("v3",)])
def test_the_applications_own_mpi_is_left_out(machine, variant):
    trace = machine.trace(*standin.mpirun(), host_program(*variant)).trace
    assert listed(rows_of(trace, "host"), "command", "bytes") == OWN_MPI_LEFT_OUT


def test_the_layout_of_2_x_is_told_without_a_put_or_get_in_the_rings(machine):
    trace = machine.trace(
        *standin.mpirun(), host_program("v2_openmpi", "-no-pie", "-Wl,-z,now")
    ).trace
    assert set(trace.shmem["source"]) == {"host"}
    assert trace.processes["shmem_layout"].dropna().tolist() == ["2.x-openmpi"] * 2


def test_mpichs_handles_are_told_apart_too(machine):
    shown = run_process(["mpicc.mpich", "-show"]).stdout.split()
    mpich = [flag for flag in shown if flag.startswith(("-I", "-L", "-l"))]
    library = build("shmem_library", "-c", "-g0", "-DSTANDIN_LAYOUT=V2_MPICH", *mpich)
    program = build("shmem_host", "-O2", library, *mpich, "-lamdhip64")
    trace = machine.trace("mpirun.mpich", "-np", "2", program).trace
    assert listed(rows_of(trace, "host", 1), "command", "bytes") == OWN_MPI_LEFT_OUT
    assert trace.processes["shmem_layout"].dropna().tolist() == ["2.x-mpich"] * 2


def test_an_unknown_build_shows_its_proxys_mpi_calls_and_is_incomplete(machine):
    run = standin.trace(machine, "tiny_puts=7", layout="unknown", stripped=True)
    assert listed(rows_of(run.trace, "device"), "command", "peer", "bytes", "queue") == [
        *[("put", 1, 8, NONE)] * 7,
        ("barrier", NONE, NONE, NONE),
        ("get", 1, 8, NONE),
    ]
    assert not run.trace.complete


@pytest.mark.parametrize("layout", ["v2_openmpi", "v3"])
def test_each_call_shows_once_by_name_and_commands_get_their_end(machine, layout):
    scenes = ("host_calls", "commands")
    run = standin.trace(machine, *scenes, layout=layout, shmem_api=True)
    assert notes(run.trace) == set()
    sent = run.sent[(run.sent["source"] == "host") & (run.sent["pe"] == 0)]
    rows = rows_of(run.trace, "host")
    named = rows[rows["api"].notna()]
    assert listed(named, "api", "peer", "bytes") == [
        (f"rocshmem_{name}", peer, size or NONE)
        for name, peer, size in listed(sent, "command", "peer", "size")
    ]
    assert set(rows["command"][rows["api"].isna()]) == {"barrier"}  # of the allocations
    assert (rows["end"] - rows["start"]).ge(0).fillna(False).all()
    swap = named[named["command"] == "amo_fcas"]
    assert listed(swap, "compare", "value", "datatype") == [(7, 9, "long")]
    assert listed(named[-2:], "command", "count", "root", "op") == [
        ("team_broadcast", 5, 1, NONE),
        ("team_reduce", 6, NONE, "sum"),
    ]
    commands = rows_of(run.trace, "device")
    has_ended = (commands["end"] >= commands["start"]).fillna(False)
    assert set(commands["command"][~has_ended]) == {"put_nbi", "get_nbi"}


def test_awkward_functions_work_as_before_and_unsafe_ones_are_named(machine):
    trace = machine.trace(*standin.mpirun(), host_program("v3"), shmem_api=True).trace
    rows = rows_of(trace, "host")
    assert listed(rows, "api", "peer", "bytes", "value", "op") == [
        (NONE, NONE, NONE, NONE, NONE),
        ("rocshmem_long_put", 1, 24, NONE, NONE),
        ("rocshmem_ctx_int_max_to_all", NONE, 4, NONE, "max"),
        ("rocshmem_longdouble_atomic_swap", 7, 16, NONE, "replace"),
        ("rocshmem_p", 3, 2, -9, NONE),
        ("rocshmem_int_g", 4, 4, NONE, NONE),
        ("rocshmem_int_atomic_fetch", 0, 4, NONE, NONE),
        ("rocshmem_int_atomic_fetch", 5, 4, NONE, NONE),
        ("rocshmem_sync_all", NONE, NONE, NONE, NONE),
    ]
    assert listed(rows[2:3], "count", "pe_start", "log_stride", "pe_size") == [(1, 2, 3, 4)]
    (note,) = notes(trace)
    assert note.startswith("3 of rocSHMEM's 33 functions are not patched")
    assert "Too short: rocshmem_int_p." in note
    assert "A branch into the first instructions: rocshmem_int_wait_until." in note
    assert "Merged with another function: rocshmem_int_atomic_inc." in note


def test_a_call_that_never_returns_shows_without_an_end(machine):
    command = (*standin.mpirun(), host_program("v3"), "hang")
    trace = machine.trace(*command, shmem_api=True, check=False).trace
    waits = trace.shmem[trace.shmem["command"] == "wait_until"]  # mpirun may kill one PE before
    assert set(listed(waits, "op", "compare", "end")) == {("gt", 5, NONE)}


def test_a_stripped_program_falls_back_and_says_so(machine):
    trace = standin.trace(machine, "host_calls", stripped=True, shmem_api=True).trace
    assert listed(rows_of(trace, "host"), "command", "bytes") == THROUGH_MPI
    (note,) = notes(trace)
    assert note.endswith("Trace a build that is not stripped.")


def test_a_backend_without_rings_still_shows_host_calls(machine):
    trace = standin.trace(machine, "host_calls", env=standin.BYPASS).trace
    assert listed(rows_of(trace, "host"), "command", "bytes") == THROUGH_MPI


def test_a_coarse_grained_heap_is_told_from_the_applications_buffer(machine):
    program = build("shmem_coarse_heap", *standin.mpi_flags(), "-lamdhip64")
    trace = machine.trace(*standin.mpirun(), program).trace
    assert listed(trace.shmem, "source", "command") == [("host", "barrier")] * 2


def test_a_file_that_is_no_object_gets_no_patches(tmp_path):
    (tmp_path / "text").write_text("no ELF")
    made = plan(tmp_path / "text", 0, 0, 0)
    assert made.patches == []
    assert f"{tmp_path / 'text'} cannot be read" in made.text
