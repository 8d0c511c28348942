"""HIP's log becomes the packets that rocproxy recorded of the same run."""

import pandas as pd
import pytest

import rocproxy
from rocproxy.analysis.diff import compare

pytestmark = [pytest.mark.mode("plain"), pytest.mark.every_runtime]

LOGGED = [
    *("pid", "kind", "header", "barrier", "acquire", "release", "kernel", "origin", "transfer"),
    *(f"{size}_{axis}" for size in ("grid", "workgroup") for axis in "xyz"),
    *("dimensions", "lds", "scratch", "kernel_object", "kernarg", "completion_signal"),
    *(f"dep_signal_{slot}" for slot in range(5)),
    *("wait_value", "wait_mask", "wait_condition", "vendor_format"),
]
PREFIX = ":5:rocvirtual.cpp           :1165: 13358195721 us: [pid:7 tid: 0x7f97] "
QUEUE = "SWq=0x7f00, HWq=0x7f10, id=1, "
BITS = "(type=3, barrier=1, acquire=2, release=2)"


def barrier(wptr, prefix=PREFIX):
    return (
        f"{prefix}{QUEUE}BarrierAND Header = 0x1503 {BITS}, dep_signal=[0x1, 0x0, 0x0, 0x0, 0x0], "
        f"completion_signal=0x20, rptr=0, wptr={wptr}\n"
    )


def by_queue(trace):
    """Return each queue's packets, whatever its number."""
    packets = trace.packets.astype({"kernel": object})
    queues = [rows[LOGGED].astype(str).to_numpy().tolist() for _, rows in packets.groupby("queue")]
    return sorted(queues, key=str)


@pytest.fixture
def imported(tmp_path):
    def run(text):
        (tmp_path / "hip.log").write_text(text)
        return rocproxy.import_trace(tmp_path / "hip.log", tmp_path / "t", force=True)

    return run


def test_a_real_log_has_the_packets_and_copies_of_the_trace(run_traced, imported):
    run = run_traced("hip_workload", env={"AMD_LOG_LEVEL": "5"})
    trace = imported(run.stdout + run.stderr)
    assert (trace.imported, trace.complete, trace.timed) == ("AMD_LOG_LEVEL", True, False)
    assert by_queue(trace) == by_queue(run.trace)
    assert trace.copies["completion_signal"].equals(run.trace.copies["completion_signal"])
    for column in ("bytes", "direction"):
        told = trace.copies[column].dropna()
        assert told.tolist() == run.trace.copies[column][told.index].tolist()
    assert compare(run.trace, trace).verdict == "same"


def test_processes_and_threads_in_one_log_are_told_apart(run_traced, build, imported):
    script = '"$0" threads & "$0" threads; wait'
    run = run_traced("/bin/sh", "-c", script, build("patterns"), env={"AMD_LOG_LEVEL": "5"})
    trace = imported(run.stderr)
    assert trace.problems == []
    assert trace.processes["pid"].tolist() == sorted(run.trace.processes["pid"])

    def by_thread(packets):
        threads = packets.groupby(["pid", "tid"])
        return sorted(
            rows[LOGGED].astype(str).value_counts().sort_index().to_string() for _, rows in threads
        )

    assert by_thread(trace.packets) == by_thread(run.trace.packets)


@pytest.mark.runtimes("6.3")
def test_a_log_file_without_process_and_thread_ids_is_enough(run_traced, tmp_path):
    (tmp_path / "logs").mkdir()
    variables = {"AMD_LOG_LEVEL": "4", "AMD_LOG_LEVEL_FILE": str(tmp_path / "logs" / "hip")}
    run = run_traced("hip_workload", env=variables)
    trace = rocproxy.import_trace(tmp_path / "logs", tmp_path / "t")
    assert "threads" in trace.lacks
    assert by_queue(trace) == by_queue(run.trace)


def test_the_spellings_of_later_runtimes_are_understood(imported):
    sizes = "workgroup=[64, 1, 1], private_seg_size=8, group_seg_size=16, kernel_obj=0xa0"
    messages = [
        "Graph ShaderName : void f<1, 2>(int*), device id : 0",
        f"{QUEUE}Dispatch Header = 0xb00 (type=0), setup=3, cluster_count=[3, 1, 1], "
        f"cluster_size=[2, 1, 1], {sizes}, kernarg_address=0xb0, completion_signal=0x0",
        f"{QUEUE}label, Barrier-OR Header = 0x1505 {BITS}, dep_signal=[0x1, 0x2, 0x0, 0x0, 0x0], "
        "completion_signal=0x0",
        f"{QUEUE}BarrierValue Header = 0x100 AmdFormat = 0x2 (type=0), signal=0x9, "
        "value=0xffffffffffffffff, mask=0xff, cond=GTE, completion_signal=0x0",
        f"{QUEUE}Dispatch Header = 0x1500 (type=0), setup=1, grid=[9, 9, 9], {sizes}, "
        "kernarg_address=0xb0, completion_signal=0x0",
        "HSA Async Copy staged D2H",
        "HSA Async Copy on copy_engine=0x1, dst=0x1, src=0x2, size=96, completion_signal=0x3",
        "HSA Copy dst=0x1, src=0x2, size=7, completion_signal=0x4, engineType=2",
        "HSA copy failed with code 4097, falling to Blit copy",
    ]
    trace = imported("".join(f"{PREFIX}{message}\n" for message in messages))
    packets = trace.packets
    assert packets["kind"].tolist() == ["dispatch", "barrier_or", "barrier_value", "pm4"]
    assert packets["kernel"].dropna().tolist() == ["void f<1, 2>(int*)"]
    assert packets["grid_x"].tolist() == [384, pd.NA, pd.NA, pd.NA]
    assert packets.loc[2, ["wait_value", "wait_mask", "wait_condition"]].tolist() == [-1, 255, 3]
    assert trace.copies[["direction", "bytes"]].to_numpy().tolist() == [["device_to_host", 96]]


def test_a_kernel_keeps_one_name_and_the_runtimes_own_packets_stay_out(imported):
    launch = (
        f"{PREFIX}{QUEUE}Dispatch Header = 0xb02 (type=2), setup=1, grid=[1, 1, 1], workgroup="
        "[1, 1, 1], private_seg_size=0, group_seg_size=0, kernel_obj=0xa0, kernarg_address=0xb0, "
        "completion_signal=0x0\n"
    )
    names = ("_Z1kIXadL_Z2opfEEEvv", "void k<&(op(float))>()")
    internal = barrier(4, ":amd_blit_kernel.cpp      :905 : 15325034437 us: [pid:7 tid:0x7f97] ")
    trace = imported("".join(f"{PREFIX}ShaderName : {name}\n{launch}" for name in names) + internal)
    assert (trace.problems, len(trace.packets), trace.packets["kernel"].nunique()) == ([], 2, 1)


def test_a_launchers_tags_give_ranks_and_other_output_is_passed_over(imported):
    lines = [
        f"[1,{rank}]<stderr>:{barrier(0, PREFIX.replace('pid:7', 'pid:9'))}" for rank in (1, 0)
    ]
    trace = imported("loading...\n" + "".join(lines) + "done")
    assert (trace.problems, trace.processes["rank"].tolist()) == ([], [0, 1])
    trace = imported("50% " + barrier(0) + "step 3: " + barrier(1))
    assert (trace.problems, trace.packets["index"].tolist()) == ([], [0, 1])


@pytest.mark.parametrize(
    ("text", "packets", "problems"),
    [
        (barrier(0) + barrier(1)[:200], 1, {"cut_off": 1}),
        (barrier(0) + PREFIX[:9], 1, {"cut_off": 1}),
        (barrier(0) + barrier(1)[:150] + "\n", 1, {"unread_lines": 1}),
        (barrier(0) + barrier(1)[:150] + barrier(2), 1, {"unread_lines": 1}),
        (barrier(0) + barrier(1).replace("0x1, ", ""), 1, {"unread_lines": 1}),
        (barrier(3) + barrier(5), 2, {"missing_packets": 4}),
        (barrier(0) * 2, 2, {"surplus_packets": 1}),
    ],
    ids=range(7),
)
def test_a_damaged_log_is_incomplete(imported, text, packets, problems):
    trace = imported(text)
    assert trace.count("packets") == packets
    assert {problem.cause: problem.count for problem in trace.problems} == problems


def test_a_last_packet_without_a_line_end_keeps_only_the_numbers_that_are_sure(imported):
    line = barrier(1).rstrip()
    for text, signal in ((line, 0x20), (line.partition("0, rptr")[0], pd.NA)):
        trace = imported(barrier(0) + text)
        assert (trace.problems, trace.packets["completion_signal"].tolist()) == ([], [0x20, signal])


def test_processes_that_cannot_be_told_apart_are_refused(imported):
    prefix = ":4:rocdevice.cpp :469 : 0000000123d us:  "
    with pytest.raises(rocproxy.SourceError, match=r"mixes 2 processes.*AMD_LOG_LEVEL=5"):
        imported(f"{prefix}Initializing HSA stack.\n" * 2 + barrier(0, prefix))
