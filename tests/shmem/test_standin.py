"""The stand-in itself, untraced: its scenes check the data that they move."""

import pytest
from shmem import standin

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]


def test_four_pes_move_real_data_in_every_scene_that_ends(machine):
    scenes = ["commands", "host_calls", "flood=4000", "tiny_puts=7", "quiet_each=3", "hot_pe=5"]
    sent = standin.run(machine, *scenes, pes=4).sent
    assert sent.groupby("source").size().to_dict() == {"device": 4 * 46, "host": 4 * 23}


def test_the_backend_without_rings_moves_real_data(machine):
    sent = standin.run(machine, "healthy=50", env=standin.BYPASS).sent
    counts = sent["command"].value_counts().to_dict()
    assert counts == {"put_nbi": 100, "quiet": 2, "barrier": 2, "get": 2}
