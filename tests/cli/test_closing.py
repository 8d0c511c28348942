"""The summary that closes a run is the full one's head, and the user does not wait for it."""

import pytest
from rocproxy.cli.views.closing import show_closing
from support.launch import ROCPROXY, run_process
from support.programs import ROOT

import rocproxy
from rocproxy.analysis.summary import headline, summarize
from rocproxy.trace.stored import StoredTrace


def test_a_headline_counts_what_the_summary_does(sample):
    quick, full = (
        headline.headline(StoredTrace(sample)),
        summarize(rocproxy.load(sample)).headline(),
    )
    for name in ("kinds", "kernels", "unknown_formats"):
        assert [*getattr(quick, name).items()] == [*getattr(full, name).items()]
    assert [{name: row[name] for name in full.queues[0]} for row in quick.queues] == full.queues
    assert (quick.copies, quick.fills) == (full.copies, full.fills)
    assert (quick.packets, quick.ranks, quick.copies.count, quick.fills.count) == (8, 0, 0, 1)


def test_a_huge_trace_closes_without_counting_its_packets(sample, monkeypatch, capsys):
    monkeypatch.setattr(headline, "MOST_COUNTED", 7)
    monkeypatch.setenv("COLUMNS", "100")
    show_closing(sample, quiet=False, as_json=False)
    shown = capsys.readouterr().err
    assert "Sent: 8 packets on 2 queues. `rocproxy summary` counts them by kind" in shown
    assert "Slots  Packets\n      1    0  gfx90a     64        5\n" in shown


@pytest.mark.runtimes("5.2")
@pytest.mark.parametrize("flags", [[], ["--quiet"]])
def test_a_run_closes_without_pandas(build, runtime, flags):
    program = build(ROOT / "examples" / "round_trip.hip")
    command = [ROCPROXY, "trace", "--sim", *flags, program]
    done = run_process(command, env=runtime.environment() | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split()[-1] for line in done.stderr.splitlines() if line}
    assert imported & {"pyarrow", "pandas"} == {"pyarrow"}
    assert ("Copies: 3, of 768 KiB in all." in done.stderr) == (not flags)
    assert done.returncode == 0
