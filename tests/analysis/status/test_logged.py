"""`status` names the fault in a crash log, and the packets that may have caused it."""

import pytest
from support.hip_log import FAULT, Log, imported

import rocproxy
from rocproxy.analysis.status import status
from rocproxy.analysis.status.text import Report


def suspects(process):
    return [work.kernel for queue in process.queues for work in queue.unfinished if work.kernel]


def test_the_suspects_run_from_the_last_read_index_to_the_fault(tmp_path):
    log = Log().launch("a()", 70, 70).launch("b()", 71, 71).launch("c()", 72, 71)
    log.text += FAULT
    found = status(imported(tmp_path, log.launch("late()", 73, 71).text).path)
    [process] = found.processes
    assert (process.fault.address, suspects(process)) == (0x7000, ["b()", "c()"])
    text = "\n".join(line.text for line in Report().lines(found))
    assert "Write access to a read-only page" in text
    assert "Suspects: packets 1, 2" in text


def test_without_packets_a_synchronisation_clears_the_launches_before_it(tmp_path):
    log = Log(pid=None).say("ShaderName : a()").enter("hipDeviceSynchronize")
    log.leave("hipDeviceSynchronize").say("ShaderName : b()").enter("hipDeviceSynchronize")
    [process] = status(imported(tmp_path, log.text + FAULT.rstrip()).path).processes
    assert suspects(process) == ["b()"]
    assert [call.api for call in process.calls] == ["hipDeviceSynchronize"]


def test_a_queue_error_blames_only_its_queue(tmp_path):
    log = Log().launch("a()", 0).launch("b()", 0, ring=2)
    log.say("Callback: Queue 0x200 aborting with error : HSA_STATUS_ERROR_EXCEPTION. code: 0x1016")
    [process] = status(imported(tmp_path, log.text).path).processes
    assert [queue.state for queue in process.queues] == ["unconfirmed", "failed"]
    assert suspects(process) == ["b()"]


def test_a_fault_goes_to_the_process_that_has_its_agent(tmp_path):
    logs = [
        Log(pid).say(f"Numa selects cpu agent[0]=0x1 for gpu agent={agent}").launch(f"k{pid}()", 0)
        for pid, agent in ((7, "0x5a00"), (8, "0x5a"))
    ]
    trace = imported(tmp_path, logs[0].text + logs[1].text + FAULT)
    assert [suspects(process) for process in status(trace.path).processes] == [["k7()"], []]


def test_the_newest_report_names_the_gpu_and_the_kernel(tmp_path):
    said = "Memory Fault Error [host: a, GPU index: 3, faulting addr: 0x40, kernel: k(int[2])]"
    [process] = status(imported(tmp_path, Log().launch("k()", 0).say(said).text).path).processes
    assert (process.fault.gpu, process.fault.address, process.fault.kernel) == (3, 64, "k(int[2])")


def test_a_fault_without_a_launch_is_quoted_with_the_way_to_get_suspects(tmp_path):
    with pytest.raises(rocproxy.SourceError, match=r"on address 0x7000.*AMD_LOG_LEVEL=5"):
        imported(tmp_path, "loading\n" + FAULT)
