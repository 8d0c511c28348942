import json

import numpy as np
import pandas as pd
import pytest
from capture.spools import BOOT, Recording, numbered
from click.testing import CliRunner
from rocproxy.cli.main import main
from shmem.pes import Pe, element, job

import rocproxy
from rocproxy.analysis.shmem import summarize_shmem
from rocproxy.capture import recorder
from rocproxy.capture.spool.layout import EventKind, FactKey
from rocproxy.capture.spool.shmem import ShmemState
from rocproxy.trace.files import parts

QUIET = element("quiet")


def put(size=4096, peer=0):
    return element("put_nbi", peer, size)


def rows(table):
    return [tuple(None if pd.isna(x) else x for x in row) for row in table.to_numpy(object)]


def cli(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], env={"COLUMNS": "100"})
    assert result.exit_code == 0, result.exception
    return result.output


def findings(folder, *programs):
    trace = job(folder, *programs)
    found = {one.name: one for one in summarize_shmem(trace).findings}
    in_table = rocproxy.findings(trace)[["finding", "evidence", "where"]].to_numpy().tolist()
    assert sorted(in_table) == sorted(
        [name, one.evidence, one.where] for name, one in found.items()
    )
    return found


@pytest.fixture
def small_parts(tmp_path, monkeypatch):
    """A recording in which each poll ends a part."""
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0)
    monkeypatch.setattr(parts, "FULL_PART_ROWS", 1)
    return Recording(tmp_path)


def test_traffic_follows_the_data_and_leaves_out_collectives(tmp_path):
    both = [element("alltoall", 0, 2, team=7), QUIET]
    first = [put(64, 1), put(65, 1), element("get", 1, 1000), *both]
    trace = job(tmp_path, first, [element("amo_fop", 0, 12345), *both])
    summary = summarize_shmem(trace)
    assert rows(summary.traffic) == [
        (0, 1, 2, 129, "commands", "PEs"),
        (1, 0, 2, 1008, "commands", "PEs"),
    ]
    assert rows(summary.collectives) == [("device", "alltoall", 2, 2, 32)]
    assert rows(summary.sizes) == [(64, 1, 0), (128, 1, 0), (1024, 0, 1)]
    assert ("device", "put_nbi", 0, 2, 129) in rows(summary.operations)
    text = cli("shmem", trace.path)
    assert "  From     to 0   to 1\n     0        -  129 B\n     1  1,008 B      -\n" in text
    assert "record with --timing" in text
    assert json.loads(cli("shmem", trace.path, "--json"))["traffic"][1]["bytes"] == 1008
    assert "rocSHMEM: 8 operations of 2 PEs (layout 3.x)." in cli("summary", trace.path)


def test_the_matrix_of_many_pes_fits_the_terminal(tmp_path):
    trace = job(tmp_path, *[[put(peer=(pe + 1) % 24)] for pe in range(24)])
    lines = cli("shmem", trace.path).splitlines()
    assert max(map(len, lines)) <= 100
    assert ["21-23", "1", *"------", "2"] in [line.split() for line in lines]


def test_latency_and_backlog_carry_over_parts(small_parts):
    pe = Pe(small_parts)
    for queue in (1, 1, 2, 1, 1):
        pe.send([element("get", 0, 8)], queue, submit_after=None)
        small_parts.collector.poll()
    pe.submit([0, 1, 2, 3], [4500, 4600, 5500, 6000])
    pe.complete([1], [4900])
    pe.spool.kill()
    summary = summarize_shmem(small_parts.finish())
    assert rows(summary.rings) == [(0, 1, 4, 2, 3, 1), (0, 2, 1, 1, 1, 0)]
    assert rows(summary.latency) == [("device", "get", 4, 2650, 3500, 1, 300, 300)]


@pytest.mark.parametrize(
    ("program", "found"),
    [
        ([put(64)] * 1000 + [put()] * 1000, True),
        ([put(64)] * 999, False),
        ([put(65)] * 1000, False),
        ([put(64)] * 1000 + [put()] * 1001, False),
        ([element("get", 0, 8)] * 1000, False),
    ],
)
def test_tiny_puts_must_be_many_and_most(tmp_path, program, found):
    evidence = [one.evidence for one in findings(tmp_path, [put()], program).values()]
    assert evidence == ["1,000 of the 2,000 puts of PE 1 (50%) carry at most 64 bytes."] * found


@pytest.mark.parametrize(
    ("program", "found"),
    [
        ([put(), QUIET] * 100 + [put()] * 25, True),
        ([put(), QUIET] * 100 + [put()] * 26, False),
        ([put(), QUIET] * 99, False),
        ([put(), put(), QUIET, QUIET] * 200, False),
        ([put(), element("fence")] * 200, False),
    ],
)
def test_a_quiet_must_follow_most_single_puts(tmp_path, program, found):
    evidence = [one.evidence for one in findings(tmp_path, program).values()]
    assert evidence == ["100 of the 125 puts of PE 0 (80%) have a quiet to themselves."] * found


@pytest.mark.parametrize(("ring_of_quiets", "found"), [(1, 1), (2, 0)])
def test_a_quiet_counts_in_its_own_ring_and_across_parts(small_parts, ring_of_quiets, found):
    pe = Pe(small_parts)
    for step in range(100):
        pe.send([put()])
        if step == 50:
            small_parts.collector.poll()
        pe.send([QUIET], ring_of_quiets)
    pe.spool.exit()
    assert len(summarize_shmem(small_parts.finish()).findings) == found


def ring_and(extra, size=4096):
    """Three PEs send 50 puts to the next, and two of them `extra` more to PE 0."""
    ring = [[put(peer=(pe + 1) % 3)] * 50 for pe in range(3)]
    return [ring[0], *(program + [put(size)] * extra for program in ring[1:])]


@pytest.mark.parametrize(
    ("programs", "evidence"),
    [
        (
            ring_and(50),
            "150 of the 250 messages between PEs (60%), from 2 PEs. The others average 50.",
        ),
        (ring_and(25, 8192), "614,400 of the 1,024,000 bytes"),
        (ring_and(49), None),
        ([[], [put()] * 500, []], None),
        ([[put()] * 500, [put()] * 500], None),
    ],
)
def test_a_hot_pe_has_thrice_the_load_from_several_others(tmp_path, programs, evidence):
    found = findings(tmp_path, *programs)
    assert [*found] == ["hot_pe"] * bool(evidence)
    if evidence:
        assert found["hot_pe"].evidence.startswith(f"PE 0 is the target of {evidence}")


@pytest.mark.parametrize(
    ("backend", "said"),
    [
        (None, "Either it was never started"),
        ("IPC", "run a small input with --sim --sim-compute"),
        ("GDA", "The GDA backend ran"),
    ],
)
def test_a_backend_without_rings_is_named_with_its_variables(tmp_path, backend, said):
    recording = Recording(tmp_path)
    spool = recording.process()
    spool.event(EventKind.SHMEM, state=ShmemState.NO_RINGS, pe=-1)
    if backend:
        spool.event(EventKind.FACT, backend, key=FactKey.SHMEM_BACKEND)
    spool.exit()
    trace = recording.finish()
    for command in ("shmem", "summary"):
        words = " ".join(cli(command, trace.path).split())
        assert "ROCSHMEM_BACKEND=ro ROCSHMEM_DISABLE_MIXED_IPC=1" in words
        assert said in words


@pytest.mark.parametrize(("command", "notes"), [("barrier", 1), ("put", 0)])
def test_rings_without_puts_on_one_host_suggest_ipc(tmp_path, command, notes):
    summary = summarize_shmem(job(tmp_path, [element(command)], [QUIET]))
    assert ["ROCSHMEM_DISABLE_MIXED_IPC=1" in note for note in summary.notes] == [True] * notes


def test_a_trace_without_rocshmem_says_so(tmp_path):
    path = Recording(tmp_path).finish().path
    assert cli("shmem", path) == "rocSHMEM: no process of this trace was seen to use it.\n"
    assert json.loads(cli("shmem", path, "--json"))["operations"] == []
    assert "rocSHMEM" not in cli("summary", path)


def test_a_command_is_tied_only_to_a_kernel_that_ran_alone(tmp_path):
    recording = Recording(tmp_path, features={"timing": True})
    pe = Pe(recording)
    pe.spool.kernel(0x1000, "halo")
    for queue in (1, 2):
        pe.spool.queue(queue)
    pe.spool.submit(numbered(2), 1)
    pe.spool.submit(numbered(2), 2, ticks=[0, 2 * 850])  # the second never gets a time
    pe.spool.times(1, [0, 1], BOOT + np.array([100, 700]), BOOT + np.array([400, 900]))
    pe.spool.times(2, [0], [BOOT + 300], [BOOT + 600])
    pe.send([put()] * 8, times=[50, 200, 350, 500, 650, 800, 880, 950])
    pe.spool.exit()
    trace = recording.finish()
    tied = trace.shmem[["kernel", "kernel_queue", "kernel_index"]].dropna(how="all")
    assert rows(tied.reset_index()) == [(1, "halo", 1, 0), (3, "halo", 2, 0), (5, "halo", 1, 1)]
    assert rows(summarize_shmem(trace).kernels) == [(None, 5, 20480), ("halo", 3, 12288)]
    assert "3  12.0 KiB  halo" in cli("shmem", trace.path)
