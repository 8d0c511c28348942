"""The top of the page: what ran, and the fault or hang that stopped it."""

import os

import pytest
from capture.spools import Recording, numbered
from click.testing import CliRunner
from rocproxy.cli.main import main
from support.hip_log import FAULT, Log, imported
from support.programs import ROOT

import rocproxy
from rocproxy.report.heading import title
from rocproxy.report.stoppage import find_stoppage

pytestmark = pytest.mark.xdist_group("browser")


def killed_on_hang(run_traced, scene, **options):
    with pytest.raises(rocproxy.ProgramHangError) as raised:
        run_traced("hangs", scene, hang_after=0.5, kill_on_hang=True, **options)
    return rocproxy.load(raised.value.trace_path)


def assert_status_comes_first(page, trace, name):
    assert page.texts(".masthead .chip")[:2] == [name, "Every packet recorded"]
    assert page.texts(".masthead + section h2") == [name]
    printed = CliRunner().invoke(main, ["status", str(trace.path)]).stdout
    assert page.texts(".status") == [" ".join(printed.split())]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_fault_comes_first_with_what_status_says(show, run_traced):
    trace = run_traced("hangs", "fault", fault_at=7, check=False).trace
    page = show(trace)
    assert_status_comes_first(page, trace, "GPU fault")
    assert page.texts(".status .alarm")[0] == "Memory fault on GPU 0, at address 0xdead000."


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_hang_comes_first_with_what_status_says(show, run_traced):
    trace = killed_on_hang(run_traced, "endless", kernel_us=1e8)
    page = show(trace)
    assert_status_comes_first(page, trace, "Hang")
    [sentence], seconds = (
        page.texts("#stoppage header p"),
        trace.launches[0].killed_on_hang_ns / 1e9,
    )
    assert seconds >= 0.5
    assert sentence.startswith(f"rocproxy ended the run after a hang of {seconds:.1f} seconds. ")
    assert sentence.endswith("s: queue 1 at packet 0 (touch).")
    # The hang is the cause, so the page does not guess that the program needed real results.
    assert page.texts(".notice b") == ["Simulated GPU:"]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_work_that_stood_until_a_timeout_is_only_a_possible_hang(run_traced):
    with pytest.raises(rocproxy.ProgramTimeoutError) as raised:
        run_traced("hangs", "endless", kernel_us=1e8, timeout=3)
    stoppage = find_stoppage(rocproxy.load(raised.value.trace_path))
    assert stoppage.title == "Possible hang"
    assert stoppage.sentence.startswith("GPU work is waiting")


def test_a_hang_is_named_although_the_program_exits_with_0_on_sigterm(tmp_path):
    recording = Recording(tmp_path)
    recording.process().exit()
    stoppage = find_stoppage(recording.finish(0, killed_on_hang_ns=2 * 10**9))
    assert stoppage[:2] == ("Hang", "rocproxy ended the run after a hang of 2.0 seconds.")


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_deadlock_comes_first_with_its_cycle(show, run_traced):
    read_end, write_end = os.pipe()  # The program stays until its input ends.
    with os.fdopen(read_end) as stdin, os.fdopen(write_end, "w"):
        trace = killed_on_hang(run_traced, "stuck", gpus=2, stdin=stdin)
    page = show(trace)
    assert_status_comes_first(page, trace, "Deadlock")
    cycle = "Deadlock: queue 3 packet 0 -> queue 4 packet 0 -> queue 3 packet 0"
    assert cycle in page.texts(".status")[0]


def test_work_that_a_kill_left_unfinished_comes_first(show, tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(3))
    process.kill()
    page = show(trace := recording.finish(-9))
    assert_status_comes_first(page, trace, "Unfinished GPU work")
    assert page.texts("#stoppage header p") == ["The program ended before this work did."]


def test_a_killed_child_is_named_although_the_program_exits_with_0(show, tmp_path):
    recording = Recording(tmp_path)
    recording.process(100).exit()
    recording.process(101).kill()
    page = show(recording.finish())
    assert page.texts(".masthead .chip") == ["Complete", "Exit status 0"]
    (notice,) = page.texts(".notice.bad")
    assert notice.startswith("Killed: process 1 (pid 101) was killed by a signal")


def test_a_program_that_fails_with_an_idle_gpu_has_no_fault_or_hang(tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(3))
    process.exit(1)
    assert find_stoppage(recording.finish(1)) is None


def test_the_log_of_a_crash_has_a_fault(tmp_path):
    stoppage = find_stoppage(imported(tmp_path, Log().launch("bad", 0).text + FAULT))
    assert stoppage.title == "GPU fault"
    assert any("Write access to a read-only page" in line.text for line in stoppage.lines)


def test_the_title_names_the_steps():
    trace = rocproxy.load(ROOT / "traces" / "format-2" / "calls", range="step", steps="2:4")
    assert title(trace) == './steps 6 warmup, steps 2:4 of "step"'
