"""--stacks names the call that sent each packet and copy."""

import json
import re
import shutil
import subprocess

import pytest
from support.programs import PROGRAMS

pytestmark = pytest.mark.mode("plain")
one_runtime = pytest.mark.runtimes("5.2")

SOURCE = PROGRAMS / "call_sites.hip"
LINES = {
    found[1]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"// site: (\w+)", line))
}
LAUNCHES = {
    ("first()", "hipLaunchKernel", "main", LINES["loop"]),
    ("second()", "hipLaunchKernel", "inlined(ihipStream_t*)", LINES["inlined"]),
    ("third()", "hipLaunchKernel", "on_a_thread(ihipStream_t*)", LINES["thread"]),
}


def distinct(table, *columns):
    return set(table[list(columns)].itertuples(index=False, name=None))


def launches(trace):
    return trace.packets[trace.packets["origin"] == "user"]


def frames(trace, packet):
    stacks = trace.stacks
    return stacks[(stacks["process"] == packet.process) & (stacks["stack"] == packet["stack"])]


def test_packets_and_copies_name_their_call_and_line_also_when_timed(run_traced, build):
    run = run_traced(build("call_sites", "-gdwarf-5"), stacks=True, timing=True)
    trace, sent = run.trace, launches(run.trace)
    assert trace.complete
    assert distinct(sent, "kernel", "api", "function", "line") == LAUNCHES
    assert set(sent["file"]) == {str(SOURCE)}
    assert sent["stack"].nunique() == 3
    assert sent["end"].notna().all()
    assert (sent["tid"] == sent["pid"]).tolist() == [True] * 101 + [False]
    barriers = trace.packets[trace.packets["kind"] != "dispatch"]
    assert ("hipStreamSynchronize", LINES["wait"]) in distinct(barriers, "api", "line")
    assert distinct(trace.copies, "api", "function", "line") == {
        ("hipMemcpy", "main", LINES["copy"])
    }
    own = frames(trace, sent.iloc[100]).query("role == 'user'").head(2)
    assert own[["line", "inlined"]].to_numpy().tolist() == [
        [LINES["inlined"], True],
        [LINES["outer"], False],
    ]


@one_runtime
def test_launch_stubs_are_not_the_call_site(run_traced, build):
    trace = run_traced(build("call_sites", "-O0", "-gdwarf-4"), stacks=True).trace
    assert distinct(launches(trace), "kernel", "api", "function", "line") == LAUNCHES
    assert "wrapper" in set(frames(trace, launches(trace).iloc[0])["role"])


@one_runtime
def test_a_stripped_program_gives_an_offset_that_addr2line_resolves(run_traced, build, tmp_path):
    whole = build("call_sites", "-gdwarf-5")
    subprocess.run(["strip", whole, "-o", tmp_path / "bare"], check=True)
    packet = launches(run_traced(tmp_path / "bare", stacks=True).trace).iloc[0]
    assert packet["api"] == "hipLaunchKernel"
    assert packet[["function", "file", "line"]].isna().all()
    name, offset = packet["site"].split("+")
    place = subprocess.check_output(["addr2line", "-se", whole, offset], text=True).split()[0]
    assert (name, place) == ("bare", f"call_sites.hip:{LINES['loop']}")


def test_a_python_program_names_the_api_call(run_traced, build):
    trace = run_traced("ctypes_hip", build("kernels"), stacks=True).trace
    assert launches(trace)["api"].tolist() == ["hipModuleLaunchKernel"] * 15


@one_runtime
def test_without_the_flag_no_stack_is_taken(run_traced, build):
    trace = run_traced(build("call_sites", "-gdwarf-5")).trace
    assert trace.stacks.empty
    assert trace.packets[["stack", "site"]].isna().all(axis=None)


@one_runtime
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_odd_stacks_are_right_as_far_as_they_go(run_traced, build, tmp_path, build_id):
    def library(name, frame, copy):
        flags = f"-DNAME={name}", f"-DFRAME={frame}", f"-Wl,--build-id={build_id}"
        return shutil.copy(build("stack_library", "-shared", "-fPIC", *flags), tmp_path / copy)

    libraries = [library(*(("two", 800) if n % 2 else ("one", 400)), f"{n}.so") for n in range(4)]
    program = build("odd_stacks", "-fno-reorder-blocks-and-partition")  # no main.cold
    run = run_traced(program, *libraries, stacks=True)
    trace, sent = run.trace, launches(run.trace)
    assert trace.complete
    assert len(set(run.stdout.split())) == 1, "the libraries were to share their addresses"

    def functions(packet):
        own = frames(trace, packet).query("role == 'user'")["function"].astype(object).fillna("?")
        return " ".join(own).removesuffix(" _start")

    found = {
        packet["grid_x"]: functions(packet)
        for _, packet in sent.drop_duplicates(["process", "stack"]).iterrows()
    }
    assert found == {
        1: "post main",
        2: "post_three main",
        3: "post sink detour main",
        4: "post sink main",
        5: "post realigned main",
        6: "post" + " recurse" * 127,
        7: "post in_coroutine",
        8: "post in_handler",
        9: "post without_table",
        10: "post with_false_table",
        11: "post one through_library main",
        12: "post two through_library main",
        13: "post ? through_library main",
        14: "post in_thread",
        15: "post main",
    }
    assert sent["api"].value_counts()[lambda counts: counts > 0].to_dict() == {
        "hsa_queue_add_write_index_relaxed": 213,
        "hsa_queue_cas_write_index_relaxed": 3,
    }
    threaded = sent[sent["grid_x"] == 14]
    assert threaded["tid"].value_counts().tolist() == [50] * 4
    assert threaded["stack"].nunique() == 1
    assert (sent["tid"] == sent["pid"])[sent["grid_x"] != 14].all()


def test_the_commands_show_call_sites(run_cli, build):
    program = build("call_sites", "-gdwarf-5")
    site = f"call_sites.hip:{LINES['loop']} in main"
    headline = run_cli("trace", "--sim", "--stacks", "-o", "t", "--", program).stderr
    assert re.search(rf"100 +0 +hipLaunchKernel +{site}\n", headline)
    listed = run_cli("packets", "t", "--kernel", "first", "-n", "1").stdout
    assert listed.splitlines()[2] == f"    by hipLaunchKernel at {site}"
    assert json.loads(run_cli("summary", "t", "--json").stdout)["call_sites"][0] == {
        "api": "hipLaunchKernel",
        "site": site,
        "function": "main",
        "file": str(SOURCE),
        "line": LINES["loop"],
        "packets": 100,
        "dispatches": 100,
        "barriers": 0,
    }
