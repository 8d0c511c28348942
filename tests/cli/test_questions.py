"""`rocproxy calls`, and what the summary says of calls, for one real run of questions.hip."""

import json
import re

import pytest
from click.testing import CliRunner
from rocproxy.cli.commands.calls import KINDS
from rocproxy.cli.main import main

from rocproxy.trace.tables.calls import CALL_KINDS

pytestmark = [pytest.mark.runtimes("5.2", "6.3"), pytest.mark.mode("plain")]
MIB = 1 << 20


@pytest.fixture(scope="module")
def trace(run_traced, build):
    return run_traced(build("questions", "-g"), stacks=True).trace


@pytest.fixture(scope="module")
def summary(trace):
    return json.loads(run("summary", trace.path, "--json").stdout)


def run(*args):
    result = CliRunner().invoke(main, [*map(str, args)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def listed(command, trace, *options):
    return json.loads(run(command, trace.path, "--json", *options).stdout)


def fields(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_a_sleep_and_a_wait_are_gaps_with_their_lines(summary):
    [slept] = [gap for gap in summary["gaps"] if gap["range"] == "load"]
    assert slept["duration"] >= slept["cause_ns"] >= 400e6
    assert slept["explanation"] == (
        "the program's own code, between hipDeviceSynchronize at questions.hip:56 in main and "
        "hipLaunchKernel at questions.hip:61 in main"
    )
    [waited] = [gap for gap in summary["gaps"] if gap["start"] == slept["end"]]
    assert (waited["api"], waited["site"]) == ("hipStreamSynchronize", "questions.hip:62 in main")


def test_streams_graphs_and_memory_are_as_the_program_has_them(summary, trace, runtime):
    names = "stream", "kernels", "graph_launches", "copies", "copied_bytes", "synchronizations"
    assert fields(summary["streams"], *names) == [(1, 23, 4, 0, 0, 0), (2, 5, 0, 3, 3 * MIB, 2)]
    queues = trace.packets.query("kind == 'dispatch'").groupby("stream")["queue"].unique()
    assert [one["queues"] for one in summary["streams"]] == [sorted(own) for own in queues]
    assert fields(summary["graphs"], "calls", "kernels") == [(4, 20), (8, 8)]
    names = "memory", "gpu", "allocations", "peak_bytes", "never_freed_bytes"
    assert fields(summary["memory"], *names) == [
        ("device", 0, 4, 7 * MIB, 4 * MIB),
        ("pinned", None, 1, 2 * MIB, 0),
    ]
    assert fields(summary["never_freed"], "site") == [("questions.hip:33 in main",)]
    assert ("hipLaunchKernel", 13, 5) in fields(summary["apis"], "api", "calls", "captured")
    unseen = sum(row["packets"] for row in summary["unseen"])
    assert unseen == trace.packets["call"].isna().sum()
    assert sum(row["packets"] for row in summary["apis"]) == summary["packets"] - unseen
    assert [one[:3] for one in summary["hip_versions"]] == [runtime.name]


def test_the_text_has_each_answer(trace):
    text = " ".join(run("summary", trace.path, "--top", "0").stdout.split())
    for expected in (
        ", 37 calls.",
        "in graphs 4 20 ",
        "To make the graphs: 1 capture, 1 instantiation (",
        "GPU 0 4 10.0 MiB 4.00 MiB 7.00 MiB 4.00 MiB in 1 pinned host 1 ",
        "4.00 MiB 1 hipMalloc questions.hip:33 in main",
        "range load: the program's own code, between hipDeviceSynchronize at",
    ):
        assert expected in text


def test_filters_choose_exactly_their_calls_and_packets(trace):
    def numbers(*options):
        return [row["call"] for row in listed("calls", trace, *options)]

    assert numbers() == [*range(1, 38)]
    assert numbers("--kind", "allocate", "--kind", "free", "-n", "4") == [1, 2, 5, 9]
    assert numbers("--api", "Memcpy", "--stream", "2") == [7, 12, 17]
    assert numbers("--blocking", "--stream", "2") == [34, 36]
    assert numbers("--failed") == numbers("--rank", "1") == []
    assert numbers("--range", "load") == []
    assert len(listed("packets", trace, "--api", "GraphLaunch", "--origin", "user")) == 20
    [sent] = listed("packets", trace, "--call", "8", "--stream", "2", "--origin", "user")
    assert (sent["short_kernel"], sent["api"]) == ("shift", "hipLaunchKernel")
    assert tuple(KINDS.split()) == CALL_KINDS


def test_a_call_is_listed_with_its_details_and_site(trace):
    done = run("calls", trace.path, "--kind", "copy", "-n", "1")
    heading, call, site = (" ".join(line.split()) for line in done.stdout.splitlines())
    assert heading == "Call Thread Time/ms Duration Stream Function Details"
    assert re.fullmatch(r"7 \d+ \S+ \S+ \w+ 2 hipMemcpyAsync 1.00 MiB host_to_device, pinned", call)
    assert site == "at questions.hip:44 in main"
    assert done.stderr.endswith("More follow: -n 0 lists them all. The trace has 37 calls.\n")


@pytest.mark.runtimes("5.2")
def test_a_trace_without_calls_says_so_and_has_no_such_section(run_traced, build):
    trace = run_traced(build("questions", "-g"), calls=False).trace
    assert run("calls", trace.path).stderr.endswith("it was recorded with --no-calls.\n")
    text = run("summary", trace.path).stdout
    assert "range load" in text
    assert not re.search("HIP:|not seen|HIP function|Never freed|in graphs|own code", text)
