"""The stand-in itself: its scenes check the data that they move."""

import pytest
from shmem import standin

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]


def test_four_pes_move_real_data_in_every_scene_that_ends(machine):
    scenes = ["commands", "host_calls", "flood=4000", "tiny_puts=7", "quiet_each=3", "hot_pe=5"]
    sent = standin.run(machine, *scenes, pes=4).sent
    assert sent.groupby("source").size().to_dict() == {"device": 4 * 46, "host": 4 * 23}


def test_the_backend_without_rings_moves_real_data(machine):
    sent = standin.run(machine, "healthy=50", "forms", "missing_quiet", env=standin.BYPASS).sent
    counts = sent["command"].value_counts().to_dict()
    assert counts == {"put_nbi": 100, "quiet": 2, "barrier": 2, "get": 2}


def test_a_call_makes_a_command_for_each_lane_wave_or_workgroup(machine):
    rows = standin.trace(machine, "forms").trace.shmem.query("source == 'device' and pe == 0")
    assert rows["seq"].tolist() == list(range(len(rows)))
    assert rows.groupby(["command", "bytes"], observed=True).size().to_dict() == {
        **{(way, 8): 128 for way in ("put", "get")},
        **{(way, 512): 2 for way in ("put", "get")},
        **{(way, 1024): 1 for way in ("put", "get")},
        ("amo_fop", 8): 4,
        ("amo_fcas", 8): 1,
    }
