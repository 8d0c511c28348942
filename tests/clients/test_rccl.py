"""The real RCCL on simulated GPUs: its results, and its calls in the trace."""

import re
import shutil
from functools import cache

import pytest
from support.programs import ROOT
from support.runtimes import NEWEST_TREE

import rocproxy
from rocproxy import gate
from rocproxy.analysis.calls import longest_gaps
from rocproxy.analysis.shmem import summarize_shmem
from rocproxy.analysis.status import status
from rocproxy.trace.hip_errors import RCCL_ERRORS, RCCL_IN_PROGRESS
from rocproxy.trace.tables.calls import DATATYPES, REDUCTIONS

pytestmark = [pytest.mark.newest_only(reason="Debian 12 has no RCCL"), pytest.mark.mode("plain")]

LIBRARIES = NEWEST_TREE / "usr/lib/x86_64-linux-gnu"
HEADER = NEWEST_TREE / "usr/include/rccl/rccl.h"
TIMEOUT = 600  # Each process unpacks RCCL's kernels, which takes many seconds.
PARAMETERS = {
    "c": r"ncclComm_t comm",
    "s": r"hipStream_t stream",
    "n": r"size_t (send|recv)?count",
    "N": r"size_t sendcounts\[\]",
    "t": r"ncclDataType_t datatype",
    "o": r"ncclRedOp_t op",
    "p": r"int (peer|root)",
    "m": r"ncclComm_t\* (new)?comm",
    "M": r"ncclComm_t\* comm",
    "z": r"int (nranks|ndev)",
    "r": r"int (my)?rank",
    "i": r"ncclUniqueId commId",
    "I": r"ncclUniqueId\* commIds",
    "k": r"int color",
    "_": r"(?!hipStream_t|ncclComm_t|ncclDataType_t|ncclRedOp_t|ncclUniqueId).*",
}


@pytest.fixture(scope="module")
def app(runtime, build):
    headers = "-D__HIP_PLATFORM_AMD__", "-idirafter", NEWEST_TREE / "usr/include"
    libraries = LIBRARIES / "librccl.so", LIBRARIES / "libamdhip64.so"
    return build("rccl_scenes", *headers, *libraries, "-Wl,--allow-shlib-undefined")


@pytest.fixture(scope="module")
def scene(run_traced, app):
    """scene(name, gpus, *words) -> the trace of a run whose results were right."""

    @cache
    def run(name, gpus, *words, eager=True, repeat=0, **options):
        options |= {"gpus": gpus, "compute": True, "eager": eager, "timeout": TIMEOUT}
        done = run_traced(app, name, gpus, *words, **options)
        assert sorted(done.stdout.splitlines()) == [f"rank {n} is right" for n in range(gpus)]
        assert "rsmi" not in done.stderr
        done.assert_whole()
        assert status(done.trace.path).collectives == []
        return done.trace

    return run


def rows(table, *columns):
    chosen = table[[*columns]].astype(object)
    return [tuple(row) for row in chosen.where(chosen.notna(), None).to_numpy().tolist()]


def collectives(trace):
    return trace.calls.query("kind == 'collective'")


@pytest.mark.parametrize(
    ("gpus", "words", "options"),
    [
        pytest.param(2, [], {}, id="2-eager"),
        pytest.param(4, [], {"eager": False, "stacks": True}, id="4"),
        pytest.param(2, ["processes"], {}, id="2-processes-eager"),
        pytest.param(4, ["processes"], {"eager": False}, id="4-processes"),
    ],
)
def test_all_reduce_all_gather_send_and_receive_are_right_and_recorded(scene, gpus, words, options):
    trace = scene("basics", gpus, *words, **options)
    calls = collectives(trace)
    assert calls["communicator"].nunique(dropna=False) == 1
    assert set(rows(calls, "bytes", "datatype", "comm_size", "result")) == {(64, "int32", gpus, 0)}
    kernels = trace.packets.query("origin == 'user'")
    for rank in range(gpus):
        own = calls[calls["comm_rank"] == rank]
        assert rows(own, "api", "operation", "sequence", "peer", "reduction") == [
            ("ncclAllReduce", "all_reduce", 1, None, "sum"),
            ("ncclAllGather", "all_gather", 2, None, None),
            ("ncclSend", "send", 1, (rank + 1) % gpus, None),
            ("ncclRecv", "receive", 1, (rank - 1) % gpus, None),
        ]
        ((process, stream),) = set(rows(own, "process", "stream"))
        sent = kernels[(kernels["process"] == process) & (kernels["stream"] == stream)]
        alone = ["ncclAllReduce", "ncclAllGather"] if words else ["ncclGroupEnd"] * 2
        assert sent["api"].tolist() == [*alone, "ncclGroupEnd"]
        assert set(rows(sent, "process", "call", "api")) <= set(
            rows(trace.calls, "process", "call", "api")
        )
    by_program = trace.calls.query("not by_rccl and kind == 'allocate'")
    assert by_program["bytes"].tolist() == [512] * 2 * gpus
    assert not longest_gaps(trace)["previous_api"].isin(["hipFree", "hipMemsetAsync"]).any()
    traffic = summarize_shmem(trace).traffic
    assert set(rows(traffic, "source", "between")) == {("memory", "PEs" if words else "GPUs")}
    assert set(traffic["sender"]) == set(traffic["receiver"]) == set(range(gpus))
    if trace.count("stacks"):
        assert all(site.startswith("rccl_scenes.cpp:") for site in [*calls.site, *kernels.site])


def test_the_other_collectives_are_one_row_each(scene):
    calls = collectives(scene("others", 2)).query("comm_rank == 0")
    assert calls["sequence"].tolist() == [*range(1, 9)]
    assert rows(calls, "operation", "bytes", "datatype", "reduction", "peer") == [
        ("broadcast", 24, "int64", None, 1),
        ("broadcast", 8, "uint8", None, 0),
        ("reduce", 20, "int32", "max", 1),
        ("reduce_scatter", 64, "int32", "sum", None),
        ("gather", 64, "int32", None, 0),
        ("scatter", 64, "int32", None, 1),
        ("all_to_all", 64, "int32", None, None),
        ("all_to_all_v", 128, "int32", None, None),
    ]


@pytest.mark.parametrize("words", [[], ["processes"]], ids=["in a group", "processes"])
def test_the_ranks_of_a_split_share_a_communicator(scene, words):
    trace = scene("splits", 2, *words)
    splits = trace.calls.query("operation == 'split'")
    assert sorted(rows(splits, "comm_rank", "sequence")) == [(0, 1), (0, 2), (1, 1), (1, 2)]
    calls = collectives(trace)
    together, alone = calls.query("comm_size == 2"), calls.query("comm_size == 1")
    assert together.sort_values(["rank", "call"])["comm_rank"].tolist() == [1, 0]
    assert [one["communicator"].nunique() for one in (splits, together, alone)] == [1, 1, 2]
    assert trace.calls["communicator"].nunique() == 4


def test_an_unchanged_program_passes_the_gate_and_one_more_all_reduce_fails(scene, tmp_path):
    file = tmp_path / "rccl.toml"
    gate.update(file, [scene("basics", 2, "processes")])
    verdict = gate.check(file, scene("basics", 2, "processes", repeat=1))
    assert verdict.status == "holds", verdict.text()
    changes = gate.check(file, scene("more", 2, "processes")).changes
    assert {one.key: one.difference for one in changes if one.key.startswith("rccl")} == {
        "rccl.all_reduce": 1,
        "rccl_bytes.all_reduce": 64,
    }


def test_the_report_of_a_hang_names_the_rank_that_skipped_an_all_reduce(run_traced, app, caplog):
    options = {"gpus": 2, "compute": True, "timeout": TIMEOUT}
    with pytest.raises(rocproxy.ProgramHangError):
        run_traced(app, "skip", 2, "processes", hang_after=20, kill_on_hang=True, **options)
    assert "Rank 1 is missing from collective 2 of RCCL communicator" in caplog.text


def test_a_bundled_copy_is_followed_through_ctypes(run_traced, tmp_path):
    copy = shutil.copy(LIBRARIES / "librccl.so", tmp_path / "librccl-1a2b3c4d.so")
    run = run_traced("rccl_ctypes", copy, env={"NCCL_SOCKET_IFNAME": "lo"}, timeout=TIMEOUT)
    copy.unlink()
    assert run.stdout == "0 0 5\n"
    assert rows(run.trace.calls, "api", "kind", "result") == [
        ("ncclGroupStart", "group", 0),
        ("ncclGroupEnd", "group", 0),
        ("ncclGroupEnd", "group", 5),
    ]


@pytest.fixture
def header(runtime):
    return re.sub(r"/\*.*?\*/|//[^\n]*|\bconst\b", "", HEADER.read_text(), flags=re.S)


def test_each_word_of_a_function_fits_the_header(header):
    text = (ROOT / "hooks/shim/calls/rccl/functions.h").read_text()
    listed = dict(re.findall(r'\{"(nccl\w+)", k\w+, k\w+, "(\w*)"\}', text))
    declared = dict(re.findall(r"\bncclResult_t\s+(nccl\w+)\s*\(([^()]*)\)\s*;", header))
    takers = {name for name, text in declared.items() if re.search(r"hipStream_t|Comm_t ?\*", text)}
    assert takers <= listed.keys()
    assert len(listed.keys() & declared.keys()) == len(listed) - 2  # all-to-all has two spellings
    for name in listed.keys() & declared.keys():
        parameters = [
            " ".join(one.replace("*", "* ").split()).replace(" *", "*")
            for one in declared[name].split(",")
            if one
        ]
        if (unique_id := "ncclUniqueId commId") in parameters:
            parameters.remove(unique_id)
            parameters += [""] * (6 - len(parameters)) + [unique_id] * 16
        for word, parameter in zip(listed[name], parameters, strict=True):
            assert re.fullmatch(PARAMETERS[word], parameter), (name, parameter)


def test_the_enumerations_are_those_of_the_header(header):
    values = {name.lower(): int(n) for name, n in re.findall(r"\bnccl(\w+)\s*=\s*(\d+)\b", header)}
    assert [values[name] for name in (*DATATYPES, "numtypes")] == [*range(len(DATATYPES) + 1)]
    assert [values[name] for name in (*REDUCTIONS[:-1], "numops")] == [*range(len(REDUCTIONS))]
    assert {values[name[4:].lower()]: name for name in RCCL_ERRORS.values()} == RCCL_ERRORS
    assert values["inprogress"] == RCCL_IN_PROGRESS
    assert re.search(r"NCCL_UNIQUE_ID_BYTES\s+128\b", header)
    sizes = re.search(
        r"kTypeBytes\[\] = \{(.*?)\}", (ROOT / "hooks/shim/calls/rccl_calls.cpp").read_text()
    )
    assert sizes[1] == ", ".join(str(int(re.search(r"\d+", name)[0]) // 8) for name in DATATYPES)
