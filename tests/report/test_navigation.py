"""The timeline leads to an event, keeps the user's place, and says when it cannot."""

import numpy as np
import pytest
from capture.spools import BOOT, Recording, dispatch, packets
from formats.scene import record_calls
from report.scene import US
from selenium.webdriver.common.keys import Keys
from support.counted import counted_kernels, line_of
from support.large import write_job
from support.programs import ROOT

import rocproxy

pytestmark = pytest.mark.xdist_group("browser")

SEARCH = "[placeholder='Highlight by name']"


def press(page, keys):
    """Type into whatever has the focus."""
    page.actions().send_keys(keys).perform()
    page.settle()


def wait_for(page, times):
    page.until(lambda: page.texts(".inspector header > span") == [times])


@pytest.fixture(scope="module")
def copier(tmp_path_factory):
    """Nine processes, so that all start folded. The last has a rare kernel and tiny copies."""
    recording = Recording(tmp_path_factory.mktemp("copier"), features={"timing": True})
    for pid in range(100, 109):
        process = recording.process(pid)
        process.queue()
        process.kernel(0x1000, "common")
        process.kernel(0x2000, "rare")
        kernels = [0x2000 if (pid, at) == (108, 7) else 0x1000 for at in range(9)]
        process.submit(packets(*map(dispatch, kernels)))
        starts = BOOT + 10 * US * np.arange(9)
        process.times(1, np.arange(9), starts, starts + np.where(np.arange(9) == 7, 1, 9) * US)
        if pid == 108:
            copies = np.arange(100)
            process.records("COPIES", 100, index=copies, ticks=2 * copies, bytes=4, source_gpu=-1)
            process.times(0, copies, BOOT + US * (900 + copies), BOOT + US * (901 + copies))
        process.exit()
        recording.collector.drain()
    return recording.finish()


def show_tiny_copy(page):
    at = page.texts(".finding h3").index("Many tiny copies")
    page.click(f".finding:nth-child({at + 1}) button", "Show on the timeline")


def test_a_findings_copy_is_selected_where_it_ran_and_the_keys_go_on_from_it(show, copier):
    page = show(copier)
    show_tiny_copy(page)
    wait_for(page, "1.00 µs from 950.000 µs")
    assert page.view() == (949_750, 951_250)
    assert "Copies host → device" in page.texts(".labels > *")
    assert page.texts(".axes output b") == ["1.50 µs"]
    press(page, "s" + Keys.RIGHT)
    wait_for(page, "1.00 µs from 951.000 µs")
    assert page.texts(".axes output b") == ["2.40 µs"]


def test_show_brings_a_kernel_into_view_and_a_search_says_what_it_found(show, copier):
    page = show(copier)
    page.type(".scroller", "w" * 6)
    page.type(SEARCH, "rare")
    assert page.texts(".message")[0].startswith("No match is in view.")
    press(page, "r")
    assert page.texts(".message") == ["No event has this name."]
    page.click("#kernels tbody tr:last-child .action button")
    wait_for(page, "1.00 µs from 70.000 µs")
    assert page.view()[0] < 70 * US < page.view()[1]
    assert page.texts(".message") == [""]


def test_a_binned_page_finds_a_rare_kernel_and_admits_what_it_lacks(show, copier):
    page = show(copier, max_rows=30)
    page.type(".scroller", "w" * 6)
    page.click("#kernels tbody tr:last-child .action button")
    assert page.fields()["among them"] == "common"
    assert page.view()[0] < 70 * US < page.view()[1]
    assert page.texts(".labels [aria-expanded=true]") == ["PID 108"]
    assert page.texts(".message")[0].startswith("Bins that are not highlighted may hold it too.")
    show_tiny_copy(page)
    assert page.texts(".message")[0].startswith("This page has bins, so only the time is marked.")
    assert page.texts(".inspector h3") == []


def test_a_submitted_barrier_names_its_producer_and_leads_to_its_time_on_the_gpu(page):
    page.inspect("Queue 2 submitted", 60 * US)
    assert page.texts(".links") == ["Waits for gemm(float*) · Queue 1"]
    assert page.texts(".inspector h4") == ["On the host's clock, as in the trace's tables"]
    page.click(".path button", "on the GPU for 240 µs")
    wait_for(page, "240 µs from 70.000 µs")


def test_up_and_down_keep_the_place_and_keys_work_after_the_ruler_and_toolbar(page):
    page.inspect("Thread 7", 580 * US)
    wait_for(page, "from 10.000 µs, with no recorded end")
    press(page, Keys.DOWN * 4)
    wait_for(page, "100 µs from 500.000 µs")
    page.click(".toolbar button", "+")
    press(page, "0")
    assert page.view() == pytest.approx((-10 * US, 1010 * US))
    page.click("h1")
    page.click(".ruler")
    press(page, Keys.UP)
    wait_for(page, "150 µs from 400.000 µs")


def test_escape_cancels_a_drag(page):
    (left, y), (right, _) = page.place(0, 400 * US), page.place(0, 600 * US)
    page.pointer((left, y - 22))
    page.actions().click_and_hold().move_by_offset(right - left, 0).perform()
    page.settle()
    assert page.texts(".axes output b") != ["1.00 ms"]
    press(page, Keys.ESCAPE)
    page.actions().release().perform()
    page.settle()
    assert page.texts(".axes output b") == ["1.00 ms"]


def test_with_12_ranks_the_inspector_stays_on_screen_and_a_filter_keeps_one(show, tmp_path):
    trace = rocproxy.load(write_job(tmp_path, ranks=12, parts_each=1, rows=200, timing=True))
    page = show(trace, height=700)
    page.type(".scroller", Keys.DOWN * 4)
    page.fields()
    page.settle()
    box = page.run("return document.querySelector('.inspector').getBoundingClientRect().toJSON()")
    assert 0 < box["top"] < box["bottom"] <= 700
    page.type("[placeholder='Filter rows']", "Rank 1")
    assert page.texts(".labels .group") == ["Rank 1"]


def test_binned_ranges_do_not_collide_and_an_unended_one_reaches_the_end(show, scene):
    page = show(scene, max_rows=1)
    assert page.texts(".labels > *")[:2] == ["Thread 7", ""]
    assert page.inspect(0, 990 * US)["among them"] == "<b>never ends"
    assert page.inspect(1, 100 * US)["among them"] == "inner"


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("max_rows", [1000, 1])
def test_threads_have_calls_and_streams_have_their_work(show, tmp_path, timed, max_rows):
    page = show(record_calls(tmp_path, timed), max_rows)
    rows = [row for row in page.texts(".labels > *") if "calls" in row or "tream" in row]
    assert rows == [
        *("Thread 7 calls", "Thread 8 calls", "Null stream kernels"),
        *("Stream 1 kernels", "Stream 1 copies", "Stream 2 kernels"),
    ]


def test_a_call_leads_to_what_it_sent(show, tmp_path):
    page = show(record_calls(tmp_path))
    page.type(SEARCH, "hipGraphLaunch" + Keys.ENTER)
    assert page.fields()["stream"] == "2"
    assert len(page.texts(".links button")) == 3
    page.click(".links button")
    wait_for(page, "10 ns from 310 ns")
    path = ["hipGraphLaunch", "submitted to Queue 2", "on the GPU for 10 ns"]
    assert page.texts(".path button") == path


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_real_dispatch_shows_its_line_its_call_and_its_counters(run_traced, show):
    run = run_traced(counted_kernels(), "steps", 1, 2, 5, compute=True, stacks=True, timing=True)
    page = show(run.trace)
    page.type(SEARCH, "add_rows" + Keys.ENTER)
    press(page, Keys.RIGHT)
    page.until(lambda: page.fields().get("bytes_read") == "5120")
    assert page.texts(".path code")[0].startswith(line_of("the second site"))
    assert page.texts(".path button")[:2] == ["hipLaunchKernel", "submitted to Queue 1"]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_bin_has_the_line_and_call_of_one_event_and_says_what_it_lacks(run_traced, show):
    run = run_traced(counted_kernels(), "steps", 1, 2, 5, compute=True, stacks=True, timing=True)
    page = show(run.trace, max_rows=1)
    assert "but has no columns, arrows or counters." in page.texts(".notice")[1]
    page.type(SEARCH, "add_rows" + Keys.ENTER)
    named = page.fields()["among them"]
    site, call, kernel = page.texts(".path code")
    assert (call, kernel) == ("hipLaunchKernel", named)
    lines = run.trace.packets.query("kernel == @named")["line"]
    assert site.split()[0] in [f"counted_kernels.hip:{line}" for line in lines]
    assert page.texts(".lacks")[0].startswith("This is a bin of time.")


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_findings_copy_is_selected_although_its_call_is_in_a_bin(run_traced, build, show):
    trace = run_traced(build(ROOT / "examples" / "train.hip")).trace
    page = show(trace, max_rows=trace.count("copies"))
    show_tiny_copy(page)
    assert page.fields()["bytes"] == "4 bytes"
    assert page.texts(".path code") == ["hipMemcpyAsync"]
