"""What `status` says of a job whose PEs wait for one another, on the stand-in."""

import re

import pyarrow as pa
import pytest
from shmem import standin
from support.programs import PROGRAMS

import rocproxy
from rocproxy.analysis.status import status
from rocproxy.analysis.status.shmem_model import Collective
from rocproxy.analysis.status.spins import Pe, Spins
from rocproxy.analysis.status.text import Report
from rocproxy.trace.files.kernel_states import KernelState, Poll, SourceLine, WorkItem
from rocproxy.trace.files.snapshots import ShmemSnapshot, Snapshot
from rocproxy.trace.tables.shmem import SHMEM

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]
BARRIER, WAIT = "rocshmem_ctx_barrier_all_wg", "rocshmem_long_wait_until"
IN_BARRIER = f"{BARRIER}, where others wait"


def hang_in(machine, scene, pes, backend):
    """Return the hang, and the status of the live job and of the killed one."""
    hangs = []
    watch = {"hang_after": 1.5, "kill_on_hang": True, "on_hang": hangs.append}
    with pytest.raises(rocproxy.ProgramHangError) as raised:
        standin.trace(machine, scene, pes=pes, env={"ROCSHMEM_BACKEND": backend}, **watch)
    return hangs[0], [hangs[0].status, status(raised.value.trace_path)]


def opening(found):
    """Return the report's lines on the whole job, without addresses and kernels' parameters."""
    text = "\n".join(line.text for line in Report().lines(found)).split("\n\n")[1]
    return [line.strip() for line in re.sub(r" 0x\w+,|\(standin.*\)", "", text).splitlines()]


def line_of(comment):
    lines = (PROGRAMS / "shmem_scenes.hip").read_text().splitlines()
    return 1 + next(at for at, line in enumerate(lines) if line.endswith(comment))


@pytest.mark.parametrize(
    ("backend", "collective"), [("ro", "collective 3 of all PEs"), ("ipc", IN_BARRIER)]
)
def test_the_pe_that_skips_a_barrier_is_named(machine, backend, collective):
    hang, statuses = hang_in(machine, "missed_barrier=1", 3, backend)
    headline = f"rocSHMEM PE 1 has not reached {collective}."
    assert headline in hang.headline
    for found in statuses:
        lines = opening(found)
        assert lines[0] == headline
        assert lines[1].startswith("PE 1 has no GPU work waiting.")
        pes = [process.shmem for process in found.processes]
        apis = [[spin.poll.place.api for spin in pe.spins] for pe in pes]
        assert apis == [[BARRIER], [], [BARRIER]]
        if backend == "ro":
            assert [pe.collectives for pe in pes] == [
                [Collective("world", entered, 3, [1])] for entered in (3, 2, 3)
            ]
            # It polls its status byte, and not the ring's lock, which it also read in each round.
            [ring] = found.processes[0].kernels[0].allocations
            assert (ring.address - ring.start, pes[0].spins[0].heap_offset) == (140, None)


@pytest.mark.parametrize(
    ("backend", "collective"), [("ro", "collective 1 of all PEs"), ("ipc", IN_BARRIER)]
)
def test_a_missing_put_shows_as_the_place_that_its_receiver_polls(machine, backend, collective):
    for found in hang_in(machine, "missing_put=1", 3, backend)[1]:
        lines = opening(found)
        assert lines[:3] == [
            f"rocSHMEM PE 2 has not reached {collective}.",
            f"PE 2 spins in pass_token at shmem_scenes.hip:{line_of('the token')}, in {WAIT}.",
            "It polls 64 bytes into its own heap, which holds 0.",
        ]
        unwritten = "No PE has sent a put or an atomic there through its rings."
        assert (lines[3] == unwritten) == (backend == "ro")


def test_a_missing_quiet_shows_as_a_put_that_none_follows(machine):
    for found in hang_in(machine, "missing_quiet", 2, "ro")[1]:
        lines = opening(found)
        assert lines[0] == "rocSHMEM PEs 0-1 spin on memory."
        assert lines[-3:] == [
            "It polls 16 bytes into its own heap, which holds 0.",
            "The last recorded write there is PE 0's put_nbi of 8 bytes.",
            "No quiet follows that put, so its source may have been reused too early.",
        ]


def test_an_address_in_a_peers_heap_is_told_from_ones_own(machine):
    for found in hang_in(machine, "unset_flag", 2, "ipc")[1]:
        assert opening(found)[2::2] == [
            f"It polls 24 bytes into PE {peer}'s heap, which holds 0." for peer in (1, 0)
        ]
        [poll] = found.processes[0].kernels[0].polls
        assert poll.peer.pid == found.processes[1].pid


def made_up(number, commands=(), api=WAIT, has_lines=True, unread=0, more_polls=0):
    """Return a PE that polls offset 8 of its heap. A command is its name, ring, peer and offset."""
    heap = range(4096 * (number + 1), 4096 * (number + 2))
    place = WorkItem(0, [], [], SourceLine("a.hip", 1, None) if has_lines else None, api)
    polls = [Poll(place, heap.start + 8, 0, 1)]
    kernel = KernelState(1, 0, "k", "waiting", 0, polls=polls, more_polls=more_polls)
    seen = ShmemSnapshot(len(commands) + unread, 0, 0, None, {}, at_collective=False)
    rows = [
        {"source": "device", "command": name, "queue": ring, "peer": peer, "time": time}
        | {"dst": heap.start + offset, "bytes": 8}
        for time, (name, ring, peer, offset) in enumerate(commands)
    ]
    table = pa.Table.from_pylist(rows, SHMEM)
    snapshot = Snapshot("", True, 0, [], [], shmem=seen, kernels=[kernel])
    return Pe(number, "host", True, heap, snapshot, lambda: table)


@pytest.mark.parametrize(
    ("commands", "lacks_quiet"),
    [
        ([("put_nbi", 0, 1, 8), ("quiet", 0, None, 0)], False),
        ([("put", 0, 1, 1)], False),
        ([("quiet", 0, None, 0), ("put_nbi", 0, 1, 8), ("quiet", 1, None, 0)], True),
        ([("put_nbi", 0, 1, 8), ("fence", 0, None, 0)], True),
        ([("put", 0, 1, 0), ("put", 0, 1, 9), ("put", 0, 0, 8), ("get", 0, 1, 8)], None),
    ],
)
def test_only_a_write_to_the_address_counts_and_only_a_later_quiet_of_its_ring(
    commands, lacks_quiet
):
    [spin] = Spins({0: made_up(0, commands), 1: made_up(1)}).of(1)
    assert (spin.last_write and spin.last_write.lacks_quiet) == lacks_quiet
    assert spin.is_unwritten == (lacks_quiet is None)


def test_nothing_is_claimed_of_commands_or_functions_that_are_unknown():
    spins = Spins({0: made_up(0, api=BARRIER, unread=1), 1: made_up(1, api=None, has_lines=False)})
    assert (spins.of(1)[0].is_unwritten, spins.missed_by(1)) == (False, None)


@pytest.mark.parametrize(("more_polls", "missed"), [(0, BARRIER), (1, None)])
def test_a_pe_with_unlisted_polls_is_not_said_to_miss_the_collective(more_polls, missed):
    spins = Spins({0: made_up(0, api=BARRIER), 1: made_up(1, more_polls=more_polls)})
    assert spins.missed_by(1) == missed
