"""The report's section on the memory of peers, in real Chromium."""

import pytest

pytestmark = [
    pytest.mark.xdist_group("browser"),
    pytest.mark.mode("plain"),
    pytest.mark.runtimes("5.2"),
]


def test_accesses_to_peers_have_a_heat_map_of_their_own(show, run_traced):
    page = show(run_traced("peer_kernels", "drips", 10, compute=True, gpus=3).trace)
    assert page.texts("#shmem") == []
    assert page.column("peers", "Writes") == ["20"]
    assert page.texts("#peers .heat > footer") == ["0 40 B"]
