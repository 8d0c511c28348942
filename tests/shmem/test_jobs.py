import pytest
from shmem import standin

from rocproxy.analysis.shmem import summarize_shmem

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]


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
