"""The page's totals and tables, in real Chromium. They are those of `rocproxy summary`."""

import json

import numpy as np
import pandas as pd
import pytest
from analysis.calls.scripted import MS, Script
from capture.spools import BOOT, Recording, dispatch, packets
from click.testing import CliRunner
from rocproxy.cli.main import main
from support.programs import ROOT
from support.rccl_traces import COMMUNICATOR, record_job

import rocproxy
from rocproxy.report import overview
from rocproxy.report.names import Names
from rocproxy.text import size

pytestmark = pytest.mark.xdist_group("browser")

LLAMA, CALLS, HALO = (
    ROOT / "traces" / name for name in ("format-1/llama", "format-2/calls", "halo-device")
)
FIGURES = {
    "kernels": ["dispatches"],
    "counters": ["waves", "instructions", "bytes_written"],
    "call_sites": ["packets", "dispatches", "barriers"],
    "ranges": ["packets", "dispatches", "barriers"],
    "copies": ["copies", "unsized", "total_ns"],
    "queues": ["queue", "packets", "dispatches", "barriers"],
    "steps": ["length", "repeats", "launches"],
    "apis": ["calls", "total_ns", "max_ns", "blocked_ns", "packets"],
    "streams": ["stream", "kernels", "copies", "copied_bytes"],
    "gaps": ["duration", "cause_ns", "explanation"],
    "memory": ["allocations", "allocated_bytes", "peak_bytes", "never_freed_bytes"],
    "never_freed": ["allocations", "bytes"],
}


def figures(rows, columns):
    return sorted(([row[name] for name in columns] for row in rows), key=str)


@pytest.mark.parametrize("path", [LLAMA, CALLS, HALO], ids=lambda path: path.name)
def test_the_figures_are_those_of_the_summary(show, path):
    said = json.loads(CliRunner().invoke(main, ["summary", "--json", str(path)]).stdout)
    page = show(rocproxy.load(path))
    tables = page.run("return (await unpack('main')).overview.tables")
    for table, columns in FIGURES.items():
        assert figures(tables[table]["rows"], columns) == figures(said[table], columns), table
    assert page.texts(".finding h3") == [finding["title"] for finding in said["findings"]]
    tiles = page.texts(".tile")
    assert tiles[0].startswith(f"Packets {said['packets']:,} ")
    copies, moved = (sum(row[name] or 0 for row in said["copies"]) for name in ("copies", "bytes"))
    expected = {
        LLAMA: [f"Copies {copies} 38 of {size(moved)} in all, and 360 of unknown size"],
        HALO: [f"Copied {size(moved)} in {copies} copies"],
        CALLS: [],
    }
    assert [tile for tile in tiles if tile.startswith("Copie")] == expected[path]


def test_long_commands_and_call_sites_keep_their_names(show):
    page = show(rocproxy.load(LLAMA))
    assert page.texts("h1")[0].startswith("/srv/debian/usr/bin/llama-bench -m ")
    page.type("#call_sites input", "launch_fattn<64, 32")
    assert page.column("call_sites", "Site") == [
        "libggml-hip.so+0x430130 in launch_fattn<64, 32, 1>"
    ]


def test_calls_explain_a_gap_and_the_memory_held(show, tmp_path):
    run = Script(tmp_path)
    run.call("hipMalloc", 1 * MS, 1 * MS + 5, 1024, handle=2, gpu=0)
    run.send(21 * MS - 50, call=run.call("hipGraphLaunch", 21 * MS - 55, 21 * MS - 45, stream=1))
    run.launch(21 * MS)
    run.call("hipMalloc", 22 * MS, 60 * MS, 4096, handle=1, gpu=0)
    run.launch(61 * MS)
    run.call("hipFree", 62 * MS, 110 * MS, handle=1)
    page = show(run.finish())
    assert page.column("apis", "Total") == ["48.0 ms", "38.0 ms", "40 ns", "10 ns"]
    assert page.column("streams", "Kernels") == ["2", "1"]
    assert page.column("graphs", "Host time") == ["10 ns", "40 ns"]
    assert page.texts("#memory tbody tr") == ["device 0 2 5.00 KiB 4.00 KiB 5.00 KiB 1.00 KiB"]
    assert page.texts("#never_freed tbody tr") == ["hipMalloc device 0 1 1.00 KiB"]
    assert page.texts("#gaps tbody tr") == ["hipMalloc 21.0 ms 40.0 ms 38.0 ms Show"]
    page.click("#gaps td button")
    # From the first call: the gap, with a quarter of its length on each side.
    assert page.view() == pytest.approx((10 * MS, 70 * MS))


def test_rccl_has_a_table(show, tmp_path):
    page = show(record_job(tmp_path, *["init all_reduce:1024"] * 2))
    assert page.texts("#collectives tbody tr") == [f"all_reduce {COMMUNICATOR} 2 2 2.00 KiB"]


@pytest.mark.parametrize(("timed", "total"), [(1, "1.00 ms"), (0, "unknown")])
def test_work_that_a_kill_left_without_a_time_is_named(show, tmp_path, timed, total):
    run = Script(tmp_path, features={"timing": True})
    for at in range(3):
        run.launch((1 + at) * MS, ran=(5 * MS, 6 * MS) if at < timed else None)
    run.process.kill()
    page, untimed = show(run.recording.finish(-9)), f"{3 - timed} dispatches"
    notice = f"Some work has no time. Unknown, and left out of the sums: {untimed}."
    assert notice in page.texts(".notice")
    assert f"Kernel time {total} summed over kernels, without {untimed}" in page.texts(".tile")
    assert (
        page.texts("#kernels header p")
        == ["Work that has no time is left out of the times."][:timed]
    )


def test_search_and_sort_find_the_quickest_of_10_051_kernels(show, tmp_path):
    recording = Recording(tmp_path, features={"timing": True})
    process = recording.process()
    process.queue()
    addresses = 0x1000 + 64 * np.arange(10_051)
    for number, address in enumerate(addresses):
        process.kernel(address, f"kernel{number}" if number else "often")
    launched = np.concatenate([np.full(499, addresses[0]), addresses])
    process.submit(packets(*map(dispatch, launched)))
    for some in np.array_split(np.arange(len(launched)), 20):
        starts = BOOT + MS + 2000 * some
        process.times(1, some, starts, starts + np.where(some < 500, 1, 1000))
    process.exit()
    page = show(recording.finish())
    page.click("#kernels th button", "Dispatches")
    assert page.column("kernels", "Kernel")[0] == "often"
    page.type("#kernels input", "often")
    assert page.column("kernels", "Dispatches") == ["500"]


def test_a_table_that_is_too_long_keeps_the_leaders_of_each_column(monkeypatch):
    monkeypatch.setattr(overview, "_MOST_ROWS", 2)
    table = pd.DataFrame({"total_ns": pd.array([9, 8, 7, None], "Int64"), "calls": [1, 2, 1, 500]})
    assert overview._table(table, Names()) == {
        "rows": [{"total_ns": 9, "calls": 1}, {"total_ns": None, "calls": 500}],
        "omitted": 2,
    }
