"""`rocproxy diff` finds what changed, and nothing else."""

import json
from collections import Counter
from pathlib import Path

import pytest
from capture.spools import Recording, dispatch, packets
from click.testing import CliRunner
from rocproxy.cli.main import main

import rocproxy

ROOT = Path(__file__).parents[2]


def record(folder, *ranks, base=0x1000, lost=0, **launch):
    """Each rank is a list of (queue, tid, kernels), with a letter for each kernel."""
    folder.mkdir()
    recording = Recording(folder, **launch)
    for rank, bursts in enumerate(ranks):
        process = recording.process(base + rank, variables=[f"RANK={rank}"] * (len(ranks) > 1))
        for letter in "abcx":
            process.kernel(base * ord(letter), letter)
        for queue in sorted({queue for queue, *_ in bursts}):
            process.queue(queue)
        for tick, (queue, tid, kernels) in enumerate(bursts):
            sent = [dispatch(base * ord(letter), kernarg=base) for letter in kernels]
            process.submit(packets(*sent), queue, tid=tid, ticks=10 * tick)
        if lost:
            process.lose(lost, 28)
        process.exit()
    return recording.finish().path


def diff(*args):
    result = CliRunner().invoke(main, ["diff", *map(str, args)], catch_exceptions=False)
    return result.exit_code, json.loads(result.output) if "--json" in args else result.output


def changes(group):
    return [
        (line["sign"], line["packet"]["symbol"], line["packet"]["index"])
        for sequence in group["sequences"]
        for line in sequence["lines"]
        if line["sign"] != " "
    ]


@pytest.mark.parametrize(
    "bursts",
    [
        [(1, 9, "cc"), (2, 8, "ab"), (1, 9, "c"), (2, 8, "ab")],
        [(1, 9, "c"), (1, 8, "ab"), (1, 9, "cc"), (1, 8, "ab")],
        [(1, 7, "aba"), (2, 7, "ccc"), (1, 9, "b")],
    ],
    ids=["renumbered", "one shared queue", "thread pool"],
)
def test_addresses_numbers_and_interleaving_are_ignored(tmp_path, bursts):
    a = record(tmp_path / "a", [(1, 1, "abab"), (2, 2, "ccc")])
    status, result = diff(a, record(tmp_path / "b", bursts, base=0x3000), "--json")
    assert (status, result["verdict"], result["groups"]) == (0, "same", [])


def test_generated_names_are_paired_in_counts_and_sequences(tmp_path):
    barrier = b"\x03".ljust(64, b"\0")

    def run(folder, file, lines):
        folder.mkdir()
        recording = Recording(folder)
        process = recording.process(1)
        for line in set(lines):
            process.kernel(0x1000 * line, f"__omp_offloading_fe01_{file}_main_l{line}")
        process.queue(1)
        process.submit(packets(*(dispatch(0x1000 * line) for line in lines), barrier), 1)
        process.exit()
        return recording.finish().path

    before = run(tmp_path / "before", "a1", [10, 20, 20])
    status, found = diff(before, run(tmp_path / "moved", "b2", [20, 30, 30]), "--json")
    assert (status, found["notes"][0][:17]) == (0, "Paired 2 kernels ")

    status, found = diff(before, run(tmp_path / "added", "a1", [10, 20, 30, 30]), "--json")
    [group] = found["groups"]
    assert (status, [index for _, _, index in changes(group)]) == (1, [1])

    # The first region is gone, and the second has landed on its line.
    status, found = diff(before, run(tmp_path / "removed", "a1", [10, 10]), "--json")
    counts = [one for one in found["groups"][0]["counts"] if one["what"] == "kernel"]
    assert [(one["label"][-10:], one["a"], one["b"]) for one in counts] == [("l10 (in A)", 1, 0)]


def test_a_change_of_order_differs_though_the_counts_agree(tmp_path):
    a, b = record(tmp_path / "a", [(1, 1, "abc")]), record(tmp_path / "b", [(1, 1, "acb")])
    status, result = diff(a, b, "--json")
    (group,) = result["groups"]
    assert (status, group["counts"], group["sequences"][0]["departure"]["position"]) == (1, [], 1)


def test_changed_queues_are_paired_by_content(tmp_path):
    a = record(tmp_path / "a", [(1, 1, "ababab"), (2, 1, "ccccc")])
    b = record(tmp_path / "b", [(1, 1, "ccccccx"), (2, 1, "abab")])
    (group,) = diff(a, b, "--json")[1]["groups"]
    assert [(s["added"], s["removed"]) for s in group["sequences"]] == [(2, 0), (0, 2)]


def test_the_odd_rank_is_found_even_if_it_is_the_first(tmp_path):
    usual, odd = [(1, 1, "abab")], [(1, 1, "abxab")]
    job = record(tmp_path / "odd", odd, usual, usual, usual)
    status, result = diff("--ranks", job, "--json")
    (group,) = result["groups"]
    assert (status, result["same_ranks"], group["ranks"]) == (1, [1, 2, 3], [0])
    assert changes(group) == [("+", "x", 2)]
    assert "rank 0 (B, +) against ranks 1-3 (A, -)" in diff("--ranks", job)[1]


def test_traces_are_compared_rank_by_rank(tmp_path):
    one, two = [(1, 1, "a")], [(1, 1, "b")]
    a, b = record(tmp_path / "a", one, two), record(tmp_path / "b", one, one, two)
    result = diff(a, b, "--json")[1]
    assert (result["same_ranks"], result["notes"]) == ([0], ["Only B has rank 2."])
    assert [changes(group) for group in result["groups"]] == [
        [("-", "b", 0), ("+", "a", 0)],
        [("+", "b", 0)],
    ]


def test_incomplete_traces_are_never_called_the_same(tmp_path):
    a = record(tmp_path / "a", [(1, 1, "ab")], features={"timing": True})
    b = record(tmp_path / "b", [(1, 1, "ab")], lost=3, simulator={"arch": "gfx90a", "gpus": 1})
    status, text = diff(a, b)
    assert status == 2
    assert "B is incomplete:" in text
    assert "Simulator: none in A, plain in B." in text
    assert "B lacks --timing" in text


def test_trouble_exits_with_2(tmp_path, sample):
    for args, words in [
        ((sample, tmp_path / "none"), "does not exist"),
        ((sample,), "Name two traces"),
        (("--ranks", sample), "fewer than two ranks"),
    ]:
        status, text = diff(*args)
        assert (status, words in text) == (2, True)


def test_a_kernel_name_cannot_act_on_the_terminal(tmp_path, sample):
    status, text = diff(record(tmp_path / "a", [(1, 1, "a")]), sample)
    assert (status, "\x1b" in text, r"[/b]\x1b[2J" in text) == (1, False, True)


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_launch_added_to_each_hip_step_is_shown_once(run_traced):
    a, again, b = (run_traced("diff_steps", *args, timing=True).trace for args in ([], [], ["x"]))
    assert diff(a.path, again.path)[0] == 0
    status, result = diff(a.path, b.path, "--json")
    (group,) = result["groups"]
    kernels = [(c["label"], c["a"], c["b"]) for c in group["counts"] if c["what"] == "kernel"]
    assert (status, kernels) == (1, [("clip()", 0, 200)])
    assert changes(group) == [("+", "_Z4clipv", 1)]
    assert result["times"]["simulated"] is True
    timed = {row["symbol"]: (row["timed_a"], row["timed_b"]) for row in result["times"]["kernels"]}
    assert timed == {"_Z4clipv": (None, 200), "_Z7forwardv": (200, 200), "_Z8backwardv": (200, 200)}


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_copies_are_counted_with_their_bytes(run_traced, build, tmp_path):
    trace = run_traced(build(ROOT / "examples" / "round_trip.hip")).trace
    (group,) = diff(record(tmp_path / "a", []), trace.path, "--json")[1]["groups"]
    counts = {(c["what"], c["name"]): c["b"] for c in group["counts"] if "cop" in c["what"]}
    assert counts == {
        ("copies", "host_to_device"): 1,
        ("copies", "device_to_host"): 1,
        ("copies", "device_to_device"): 1,
        ("copy_bytes", "device_to_device"): 1 << 18,
        ("copy_bytes", "host_to_device"): 1 << 18,
        ("copy_bytes", "device_to_host"): 1 << 18,
    }


def test_rocshmem_commands_are_counted_with_their_bytes(tmp_path):
    halo = rocproxy.load(ROOT / "traces" / "format-1" / "halo")
    groups = diff(record(tmp_path / "a", []), halo.path, "--json")[1]["groups"]
    totals = Counter()
    for group in groups:
        for count in group["counts"]:
            totals[count["what"]] += count["b"] * len(group["ranks"])
    sent = halo.shmem[halo.shmem["source"] == "device"]
    assert (totals["shmem"], totals["shmem_bytes"]) == (len(sent), sent["bytes"].sum())
    assert totals["shmem_bytes"] > 0
