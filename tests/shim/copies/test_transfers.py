"""HIP's copy and fill kernels have their bytes, and a copy counts the same on every ROCm."""

import pandas as pd
import pytest
from support.programs import ROOT

import rocproxy
from rocproxy.analysis.counts import count_ranks
from rocproxy.analysis.diff.comparison import compare
from rocproxy.analysis.summary import summarize
from rocproxy.analysis.summary.headline import headline
from rocproxy.analysis.transfers import Moved

pytestmark = [pytest.mark.mode("plain"), pytest.mark.every_runtime]

UP, DOWN, WITHIN = "host_to_device", "device_to_host", "device_to_device"
SIZES, BOXES = 4 + 13 + 100_000 + (5 << 20) + 3, (47 + 48) * 9
# The copies of tests/programs/hip_transfers.hip: how many, and their bytes.
PLAIN = {
    UP: (18, 4 * SIZES + BOXES),
    DOWN: (18, 4 * SIZES + BOXES),
    WITHIN: (10, 2 * SIZES + BOXES),
}
IN_GRAPH = {UP: 1000, DOWN: 3000, WITHIN: 2000}
WITH_GRAPH = {way: (n + 2, size + 2 * IN_GRAPH[way]) for way, (n, size) in PLAIN.items()}
FILLS = Moved(13, 2 * (SIZES + 4 * 8) + 4004 + BOXES + 2 * 4096)


@pytest.fixture(scope="module")
def trace(run_traced):
    run = run_traced("hip_transfers", timing=True)
    assert run.trace.complete
    return run.trace


def pieces(trace):
    """Return the asynchronous copies, and the copy and fill kernels."""
    columns = ["call", "api", "bytes", "direction", "end"]
    both = trace.copies, trace.packets.dropna(subset="transfer")
    return pd.concat([rows[columns].astype(object) for rows in both]).fillna({"direction": "none"})


def by_direction(trace):
    copies = summarize(trace).copies
    return {row.direction: (row.copies, row.bytes) for row in copies.itertuples()}


def test_the_pieces_of_a_call_add_up_to_its_bytes(trace, runtime):
    calls = trace.calls.query("kind in ['copy', 'fill'] and not captured and result == 0")
    if runtime.name == "5.2":  # whose CPU makes the small pageable copies
        calls = calls.query("not (host_memory == 'pageable' and bytes < 100)")
    directions = calls["direction"].astype(object).fillna("none")
    sent = pieces(trace).query("api != 'hipGraphLaunch' and api != 'hipLaunchKernel'")
    assert sent["bytes"].notna().all()
    assert sent.groupby(["call", "direction"])["bytes"].sum().to_dict() == dict(
        zip(zip(calls["call"], directions, strict=True), calls["bytes"], strict=True)
    )


def test_the_copies_and_fills_of_a_graph_have_their_own_sizes(trace):
    sent = pieces(trace).query("api == 'hipGraphLaunch'")
    assert sorted(zip(sent["direction"], sent["bytes"], strict=True)) == sorted(
        2 * [*IN_GRAPH.items(), ("none", 4096)]
    )


def test_other_packets_have_no_size(trace):
    others = trace.packets[trace.packets["transfer"].isna()]
    assert {"dispatch", "barrier_and"} <= set(others["kind"])
    assert others[["bytes", "direction"]].isna().all(axis=None)


def test_every_total_is_the_programs_own(trace):
    summary, counts = summarize(trace), count_ranks(trace)[None]
    copies = Moved(*map(sum, zip(*WITH_GRAPH.values(), strict=True)))
    for shown in (headline(trace), summary.headline()):
        assert (shown.copies, shown.fills) == (copies, FILLS)
    assert by_direction(trace) == WITH_GRAPH
    assert {way: (counts[f"copies.{way}"], counts[f"bytes.{way}"]) for way in PLAIN} == WITH_GRAPH
    assert summary.timing.untimed["copies"] == trace.copies["end"].isna().sum()
    timed = pieces(trace).query("direction != 'none'").dropna(subset="end")
    assert summary.copies["timed_bytes"].sum() == timed["bytes"].sum()


def test_without_calls_the_pieces_count_and_diff_compares_like_with_like(trace, run_traced):
    bare = run_traced("hip_transfers", calls=False).trace
    sent = pieces(trace).query("direction != 'none'").groupby("direction")["bytes"]
    assert by_direction(bare) == {way: (len(sizes), sizes.sum()) for way, sizes in sent}
    diff = compare(trace, bare)
    assert [one for group in diff.groups for one in group.counts if "cop" in one.what] == []
    assert any(note.startswith("B has no HIP calls") for note in diff.notes)


@pytest.mark.runtimes("6.3")
@pytest.mark.parametrize("scene", ["plain", "graph"])
def test_no_copy_counts_twice_when_hips_own_threads_send_the_work(run_traced, scene):
    trace = run_traced("hip_transfers", scene, env={"AMD_DIRECT_DISPATCH": "0"}).trace
    sent = pieces(trace).query("direction != 'none'")
    assert sent["call"].isna().all()
    if scene == "plain":
        assert by_direction(trace) == PLAIN
    else:
        assert headline(trace).copies == Moved(len(sent), sent["bytes"].sum())


@pytest.mark.runtimes("5.2")
def test_a_run_of_copies_alone_is_not_empty(run_traced, run_cli):
    trace = run_traced("copies", gpus=2).trace
    shown = run_cli("summary", trace.path, check=True).stdout
    assert "Sent: 0 packets.\nComplete:" in shown
    assert "Copies: 9, of 2.90 KiB in all." in shown


@pytest.mark.runtimes("5.2")
def test_arguments_that_cannot_be_read_give_no_size_and_no_fault(run_traced, build):
    name = "__amd_rocclr_copyBuffer"
    run = run_traced("reload", build("named_kernel", f"-DNAME={name}", "-DLDS_WORDS=1"), name)
    run.assert_whole()
    sent = run.trace.packets.query("transfer == 'copy'")
    assert sent["kernarg"].tolist() == [0, 0]
    assert headline(run.trace).copies == Moved(count=2, unsized=2)


def test_the_copy_kernels_of_format_1_count_without_a_size():
    trace = rocproxy.load(ROOT / "traces" / "format-1" / "llama")
    kernels = (trace.packets["transfer"] == "copy").sum()
    assert kernels > 0
    assert headline(trace).copies == Moved(
        len(trace.copies) + kernels, trace.copies["bytes"].sum(), kernels
    )
