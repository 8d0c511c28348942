"""The summary says that rocproxy ended a run on a hang."""

import json

import pytest
from capture.spools import Recording, numbered
from click.testing import CliRunner
from rocproxy.cli.main import main

import rocproxy


def record(folder, hang_ns):
    recording = Recording(folder, simulator={"arch": "gfx90a", "gpus": 1})
    process = recording.process()
    process.kernel(0x1000, "saxpy")
    process.queue()
    process.submit(numbered(3))
    process.kill()
    return recording.finish(-15, hang_ns).path


def summary(path, *options):
    return CliRunner().invoke(main, ["summary", str(path), *options]).stdout


@pytest.mark.parametrize("hang_ns", [None, 2_500_000_000])
def test_the_hang_takes_the_place_of_advice_on_the_simulator(tmp_path, hang_ns):
    text = summary(path := record(tmp_path, hang_ns))
    assert ("Hang: rocproxy ended the run after a hang of 2.5 seconds." in text) == bool(hang_ns)
    assert ("add --sim-compute" in text) == (hang_ns is None)
    assert json.loads(summary(path, "--json"))["killed_on_hang_ns"] == hang_ns


def test_a_hang_of_an_impossible_length_is_refused(tmp_path):
    with pytest.raises(rocproxy.TraceError, match="no hang lasts"):
        record(tmp_path, -1)
