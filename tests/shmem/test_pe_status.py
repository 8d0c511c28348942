from dataclasses import replace

import pytest
from capture.spools import Recording
from shmem.pes import Pe, element, job

from rocproxy.analysis.status import status
from rocproxy.analysis.status.shmem_model import Collective
from rocproxy.analysis.status.text import Report
from rocproxy.runner.hangs.watch import StandstillTimer
from rocproxy.trace.files.snapshots import ShmemSnapshot, Snapshot

BARRIER, PUT = element("barrier"), element("put", 1, 64)


def pes_of(trace):
    return [process.shmem for process in status(trace.path).processes]


def text_of(trace):
    return "\n".join(line.text for line in Report().lines(status(trace.path)))


def stages(commands):
    return [(one.command, one.stage) for one in commands]


def test_the_pes_that_lack_a_collective_are_named(tmp_path):
    programs = [BARRIER] * 3, [BARRIER, BARRIER, PUT], [BARRIER] * 3, [BARRIER] * 2
    trace = job(tmp_path, *programs, kill=True)
    pes = pes_of(trace)
    assert [pe.collectives for pe in pes] == [
        [Collective("world", n, 3, [1, 3])] for n in (3, 2, 3, 2)
    ]
    assert [pe.has_work for pe in pes] == [True, False, True, False]
    assert text_of(trace).count("Has reached collective 3 of all PEs, and PEs 1, 3 have not.") == 2


@pytest.mark.parametrize(
    ("programs", "series"),
    [
        (([PUT, BARRIER], [BARRIER]), []),
        (([element("sync", team=9)], []), ["team"]),
    ],
)
def test_a_collective_that_may_be_over_is_no_work(tmp_path, programs, series):
    pes = pes_of(job(tmp_path, *programs, kill=True))
    assert [one.series for one in pes[0].collectives] == series
    assert not any(pe.has_work for pe in pes)


def test_a_pe_that_lacks_commands_is_not_blamed(tmp_path):
    recording = Recording(tmp_path)
    first, second = Pe(recording, 0, 3), Pe(recording, 1, 3)
    first.send([BARRIER])
    second.count(picked_up=1, submitted=1, lost_elements=1)
    first.spool.kill()
    second.spool.kill()
    pe = pes_of(recording.finish())[0]
    assert (pe.collectives, pe.uncompared) == ([], [1, 2])


@pytest.mark.parametrize("with_completion", [False, True])
def test_only_what_is_known_counts_as_unfinished(tmp_path, with_completion):
    recording = Recording(tmp_path)
    pe = Pe(recording)
    pe.send([PUT, element("put_nbi"), element("get")])
    pe.send([element("quiet")], submit_after=None)
    if with_completion:
        pe.complete([0], [1500])
    pe.spool.kill()
    trace = recording.finish()
    [found] = pes_of(trace)
    put, get = ("finished", "unfinished") if with_completion else ("submitted", "submitted")
    last = [("put", put), ("put_nbi", "submitted"), ("get", get), ("quiet", "queued")]
    assert stages(found.last) == last
    assert stages(found.unfinished) == last[2 if with_completion else 3 :]
    assert ("--shmem-api" in text_of(trace)) != with_completion


def test_commands_are_movement_for_the_hang_watch():
    waiting = ShmemSnapshot(5, 5, 0, None, {}, at_collective=True)
    polling = replace(waiting, host_calls=9, host_polls=9)
    steps = [waiting, polling, replace(waiting, picked_up=6), replace(waiting, picked_up=6)]
    steps += [replace(waiting, at_collective=False)] * 2
    watch = StandstillTimer()
    snapshots = [Snapshot("", True, at * 10**9, [], [], shmem=pe) for at, pe in enumerate(steps)]
    assert [watch.seconds({0: snapshot}) for snapshot in snapshots] == [0, 1, 0, 1, 0, 0]
