import pytest
from shmem import standin

import rocproxy
from rocproxy.analysis.shmem import summarize_shmem
from rocproxy.analysis.status import status
from rocproxy.analysis.status.shmem_model import Collective

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]


def test_a_pe_that_misses_a_barrier_is_named_live_and_after_the_kill(machine):
    hangs = []
    with pytest.raises(rocproxy.ProgramHangError) as raised:
        standin.trace(
            machine,
            "missed_barrier=1",
            pes=3,
            hang_after=2,
            kill_on_hang=True,
            on_hang=hangs.append,
        )
    for found in (hangs[0].status, status(raised.value.trace_path)):
        pes = {one.shmem.pe: one.shmem for one in found.processes if one.shmem}
        assert {number: (pe.collectives, pe.has_work) for number, pe in pes.items()} == {
            0: ([Collective("world", 3, 3, [1])], True),
            1: ([Collective("world", 2, 3, [1])], False),
            2: ([Collective("world", 3, 3, [1])], True),
        }
        assert (pes[0].last[-1].command, pes[0].last[-1].stage) == ("barrier", "submitted")


@pytest.mark.parametrize(
    ("scene", "found"),
    [
        ("tiny_puts", ["tiny_puts"]),
        ("quiet_each", ["quiet_after_each_put"]),
        ("hot_pe", ["hot_pe"]),
        ("healthy", []),
    ],
)
def test_a_scene_has_its_own_finding_and_no_other(machine, scene, found):
    run = standin.trace(machine, scene, pes=4 if scene == "hot_pe" else 2)
    summary = summarize_shmem(run.trace)
    assert [one.name for one in summary.findings] == found
    assert summary.commands == (run.sent["source"] == "device").sum()
