"""What `status` and a hang's report say of kernels that fault, spin or just take long."""

import pytest
from support.counted import counted_kernels, line_of

import rocproxy
from rocproxy.analysis.status import status
from rocproxy.analysis.status.text import Report

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("5.2")]


def text_of(found):
    return "\n".join(line.text for line in Report().lines(found))


def fault_in(run_traced, scene, program=None):
    run = run_traced(program or counted_kernels(), scene, compute=True, stacks=True, check=False)
    found = status(run.trace.path)
    [kernel] = found.processes[0].kernels
    assert run.trace.processes["unfinished_dispatches"].tolist() == [1]
    [sent] = run.trace.packets.query("origin == 'user'").itertuples()
    assert (kernel.queue, kernel.index, kernel.kernel) == (sent.queue, sent.index, sent.kernel)
    return kernel, text_of(found)


def test_a_page_fault_names_the_work_item_and_the_line_that_calls_hips_header(run_traced):
    kernel, text = fault_in(run_traced, "past")
    assert f"GPU page fault in stray (queue {kernel.queue}, packet {kernel.index})" in text
    assert f"It wrote to address {kernel.fault.address:#x}" in text
    assert f"Work-item (5, 0, 0) of work-group (2, 0, 0), at {line_of('the stray access')}" in text
    assert (
        f"8,589,934,592 bytes before the 4,194,304 bytes from hipMalloc at {line_of('the buffer')}"
        in text
    )
    assert f"Suspects: packet {kernel.index}\n" in text


def test_the_closing_message_names_the_free_before_a_fault(run_cli):
    options = "--sim", "--sim-compute", "--stacks"
    closing = run_cli("trace", *options, "--", counted_kernels(), "freed").stderr
    assert "12 bytes into the 4,194,304 bytes from hipMalloc" in closing
    assert f"freed by hipFree at {line_of('the free')}" in closing


def test_a_failed_assert_has_its_own_line(run_traced):
    _, text = fault_in(run_traced, "assert")
    assert "Trap in insist" in text
    assert f"Work-item (9, 0, 0) of work-group (0, 0, 0), at {line_of('the failed assert')}" in text


def test_an_unknown_instruction_is_named_with_its_kernel(run_traced):
    _, text = fault_in(run_traced, "garbled")
    assert "Unknown instruction in garbled" in text
    assert "ffffffff" in text
    assert line_of("the unknown instruction") in text


@pytest.mark.parametrize("eager", [False, True])
def test_a_kernel_that_spins_is_a_hang_that_names_what_it_polls(run_traced, eager):
    options = {"compute": True, "eager": eager, "stacks": True, "kill_on_hang": True}
    hangs = []
    with pytest.raises(rocproxy.ProgramHangError) as error:
        run_traced(counted_kernels(), "spin", 99000, hang_after=1, on_hang=hangs.append, **options)
    for found in (hangs[0].status, status(error.value.trace_path)):
        [poll] = found.processes[0].kernels[0].polls
        assert f"2 waves poll address {poll.address:#x}, which holds 7." in (text := text_of(found))
        assert f"4 bytes into the 64 bytes from hipHostMalloc at {line_of('the flag')}" in text
        assert line_of("the spin") in text
    assert f"(await_flag), which polls address {poll.address:#x}" in hangs[0].headline


def test_a_loop_that_changes_nothing_is_a_hang_too(run_traced):
    with pytest.raises(rocproxy.ProgramHangError) as error:
        run_traced(counted_kernels(), "stuck", compute=True, hang_after=1, kill_on_hang=True)
    text = text_of(status(error.value.trace_path))
    assert "Spinning for" in text
    assert line_of("the endless loop") in text


@pytest.mark.parametrize("eager", [False, True])
def test_a_kernel_that_computes_for_long_is_no_hang(run_traced, eager):
    hangs = []
    watch = {"hang_after": 1, "on_hang": hangs.append}
    run = run_traced(counted_kernels(), "toil", 3500, compute=True, eager=eager, **watch)
    assert hangs == []
    assert status(run.trace.path).processes[0].kernels == []
