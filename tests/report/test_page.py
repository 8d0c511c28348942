"""The rest of the page, in real Chromium."""

import numpy as np
import pytest
from capture.spools import BOOT, Recording, dispatch, numbered, packets
from report.scene import SHOWN, US
from shmem.pes import Pe, element
from support.programs import ROOT

import rocproxy
from rocproxy.analysis.summary import summarize
from rocproxy.report.packing import Column, pack

pytestmark = pytest.mark.xdist_group("browser")

BACKGROUND = "return getComputedStyle(document.body).backgroundColor"
DARK, LIGHT = "rgb(15, 18, 24)", "rgb(245, 246, 248)"


def test_totals_and_the_simulation_head_a_page_that_loads_nothing(page):
    assert page.texts("h1") == ["app 'an argument'"]
    assert page.texts(".masthead .chip") == ["Complete", "Simulated GPU", "Exit status 0"]
    assert page.texts(".toolbar .chip") == ["Simulated times"]
    assert page.texts(".tile") == [
        "Packets 6 on 2 queues",
        "Dispatches 4 of 3 kernels",
        "Barriers 2 33.3% of packets",
        "Copied 4.00 KiB in 1 copy",
        "Kernel time 750 µs simulated",
    ]
    assert page.column("queues", "Peak depth") == ["2", "7"]
    assert page.run("return performance.getEntriesByType('resource')") == []


def test_a_simulated_run_names_the_rules_that_it_cannot_answer(page):
    assert page.texts("#findings p") == [
        "None by the rules that this trace can answer.",
        "Not judged: full_queue, launch_bound, idle_time: judging needs the speed of a real GPU.",
    ]
    assert page.texts("#idle") == []


def test_steps_and_idle_time_have_tables(show, tmp_path):
    recording = Recording(tmp_path, features={"timing": True})
    process = recording.process()
    process.queue()
    process.kernel(0x1000, "first")
    process.kernel(0x1040, "second")
    process.submit(packets(*[dispatch(0x1000), dispatch(0x1040)] * 10))
    starts = BOOT + 1000 * US + 3 * US * np.arange(20)
    process.times(1, np.arange(20), starts, starts + US)
    process.exit()
    page = show(recording.finish())
    assert page.texts("#steps tbody tr") == ["first 2 10 20 1 Show"]
    page.click("#steps summary")
    assert page.texts("#steps li") == ["first", "second"]
    assert page.texts("#idle tbody tr") == ["launch latency 38.0 µs 19 0 1"]


def test_kernels_sort_and_search_and_their_names_stay_text(page):
    assert page.column("kernels", "GPU time") == ["400 µs", "200 µs", "150 µs"]
    page.click("#kernels th button", "Kernel")
    assert page.column("kernels", "GPU time") == ["200 µs", "150 µs", "400 µs"]
    page.type("#kernels input", "&AMP;END")
    (short,) = page.column("kernels", "Kernel")
    assert len(short) <= 60
    assert short.endswith("x&amp;end")
    page.click("#kernels summary")
    assert page.texts("#kernels details div") == [SHOWN]
    page.inspect(4, 450 * US)
    page.click(".inspector h3 summary")
    assert page.texts(".inspector h3 details div") == [SHOWN]
    assert page.texts("img") == []


def test_a_narrow_window_shows_every_figure_and_does_not_overflow(browser, scene_report):
    browser.open(scene_report, width=360)
    assert browser.inspect(4, 200 * US)["index"] == "0"
    root = "document.documentElement"
    assert browser.run(f"return {root}.scrollWidth - {root}.clientWidth") == 0
    edges = "return [...document.querySelectorAll('td')].map((td) => td.getBoundingClientRect())"
    assert max(box["right"] for box in browser.run(edges)) < 360
    labels = "[...document.querySelectorAll('.labels b')]"
    assert not browser.run(f"return {labels}.some((one) => one.scrollWidth > one.clientWidth)")


def test_the_theme_is_the_systems_until_another_is_chosen(browser, scene_report):
    browser.open(scene_report, dark=True)
    assert browser.run(BACKGROUND) == DARK
    browser.click("nav > button")
    browser.open(scene_report, dark=True)
    chosen = browser.run(BACKGROUND)
    browser.click("nav > button")
    assert (chosen, browser.run(BACKGROUND)) == (LIGHT, DARK)
    browser.open(scene_report)
    assert browser.run(BACKGROUND) == LIGHT


def test_an_empty_trace_says_why(show, tmp_path):
    page = show(Recording(tmp_path).finish(3))
    assert page.texts(".notice")[0].startswith("No packets: The program never started the ROCm")
    assert page.texts(".chip") == ["Complete", "Exit status 3"]
    assert page.texts("section") == []


def test_an_incomplete_trace_says_why(show, tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(1))
    process.lose(5, 28)
    process.exit()
    trace = recording.finish()
    page = show(trace)
    assert page.texts(".chip")[0] == "Incomplete"
    assert page.texts(".notice") == [f"Incomplete: {trace.problems[0].message}"]


def test_rocshmem_has_tracks_and_a_heat_map(show):
    page = show(rocproxy.load(ROOT / "traces" / "format-1" / "halo"))
    assert "rocSHMEM device" in page.texts(".labels > *")
    assert page.column("shmem", "Count") == ["80", "40", "40", "20", "4"]
    page.click(".heat button", "Messages")
    assert page.texts(".heat > footer") == ["0 10"]
    page.actions().move_to_element_with_offset(page.find(".map canvas"), -10, -80).perform()
    page.settle()
    assert page.texts(".tooltip > *") == ["PE 0 → PE 1", "80.0 KiB in 10 messages"]


def far_corner(page):
    box = page.run("return document.querySelector('.map canvas').getBoundingClientRect().toJSON()")
    return int(box["right"]) - 1, int(box["bottom"]) - 1


def test_pes_that_were_not_loaded_do_not_look_silent(show):
    page = show(rocproxy.load(ROOT / "traces" / "format-1" / "halo", ranks=[0, 1]), height=3000)
    assert page.texts(".heat > footer")[0].endswith("crossed out: PEs 2-3.")
    page.pointer(far_corner(page))
    assert page.texts(".tooltip > *") == [
        "PE 3 → PE 3",
        "Unknown: the sender is not in this report",
    ]


def test_the_heat_map_of_a_large_job_opens_to_the_pairs_that_exist(show, tmp_path):
    recording = Recording(tmp_path)
    pe = Pe(recording, 1019, 1020)
    pe.send([element("put", 1019, 8), element("put", 1016, 24)])
    pe.spool.exit()
    page = show(recording.finish(), height=2000)
    x, y = far_corner(page)
    page.pointer((x, y))
    assert page.texts(".tooltip > *") == [
        "PEs 1016–1019 → PEs 1016–1019",  # noqa: RUF001
        "32 B in 2 messages, without those of PEs that are not in this report",
    ]
    page.pointer((x, y), press=True)
    # The block has room for 8 PEs of 52 pixels, and the job ends after 4 of them.
    page.pointer((x - 4 * 52 - 15, y - 4 * 52 - 15))
    assert page.texts(".tooltip > *") == ["PE 1019 → PE 1019", "8 B in 1 message"]
    page.pointer((x - 15, y - 15))
    assert page.run("return document.querySelector('.tooltip').hidden")


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_real_run_has_call_sites(run_traced, build, show):
    page = show(run_traced(build("call_sites", "-gdwarf-5"), stacks=True).trace)
    assert page.column("call_sites", "Dispatches")[0] == "100"
    assert page.column("call_sites", "Site")[0] == "call_sites.hip:22 in main"


def test_a_finding_leads_to_its_example_on_the_timeline(show, tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue(1)
    process.queue(2)
    process.submit(numbered(2), 1, ticks=[0, 2000 * US])
    step = [dispatch(0x1000 + 64 * kernel) for kernel in range(7)]
    for kernel in range(7):
        process.kernel(0x1000 + 64 * kernel, f"kernel{kernel}")
    process.submit(packets(*step * 100), 2, ticks=2 * (500 * US + 10 * np.arange(700)))
    process.exit()
    trace = recording.finish()
    findings, page = summarize(trace).findings, show(trace)
    assert page.texts(".finding h3") == findings["title"].tolist()
    page.click(".finding button")
    fields, example = page.fields(), findings.iloc[0]
    assert (fields["queue"], fields["time"]) == ("2", f"{example['start']} ns")
    start, end = page.view()
    assert start + end == pytest.approx(example["start"] + example["end"] - 2 * BOOT)
    assert end - start < 20 * US


def test_outputs_share_a_notebook_and_keep_to_themselves(browser, scene, tmp_path):
    views = [rocproxy.summary(scene.path), rocproxy.timeline(scene), rocproxy.timeline(scene)]
    assert views[0].data.packets == 6
    notebook = tmp_path / "notebook.html"
    notebook.write_text("<!doctype html><meta charset=utf-8><body data-jp-theme-light=false>")
    browser.visit(notebook, height=2600)
    for view in views:
        browser.run(
            "document.body.insertAdjacentHTML('beforeend', arguments[0])", view._repr_html_()
        )

    def enter(frame):
        browser.driver.switch_to.default_content()
        browser.driver.switch_to.frame(frame)
        browser.wait_for_report()
        browser.until(lambda: browser.run("return innerHeight == document.body.offsetHeight"))

    enter(0)
    assert browser.column("kernels", "Dispatches") == ["2", "1", "1"]
    assert browser.texts(".timeline") == []
    enter(1)
    assert browser.texts(".chip")[1] == "Simulated GPU"
    browser.click(".toolbar button", "+")
    assert browser.view() == pytest.approx((245 * US, 755 * US))
    enter(2)
    assert browser.view() == (-10 * US, 1010 * US)
    assert browser.run(BACKGROUND) == DARK
    browser.run("parent.document.body.dataset.jpThemeLight = 'true'")
    assert browser.run(BACKGROUND) == LIGHT


def test_any_64_bit_column_reaches_the_page_exactly(page):
    random, limits = np.random.default_rng(1), np.iinfo(np.int64)
    columns = {
        "anything": random.integers(limits.min, limits.max, 200),
        "unix_times": 1_800_000_000_000_000_001 + random.integers(0, 5000, 200).cumsum(),
        "falling": -7 * np.arange(200),
        "wrapping": limits.max - 100 + np.arange(200),
        "constant": np.full(200, limits.min),
    }
    known = random.random(200) < 0.7
    table = {name: Column(values) for name, values in columns.items()}
    table |= {f"some_{name}": Column(values[known], known) for name, values in columns.items()}
    script = """const block = element("script", {type: "text/plain", id: "block-t"}, arguments[0]);
        document.body.append(block);
        const { tables } = await unpack("t"), rows = [...Array(200).keys()];
        const read = ([name, column]) => [name, rows.map((row) => `${column.exact(row)}`)];
        return Object.fromEntries(Object.entries(tables.t).map(read));"""
    found = page.run(script, pack({}, {"t": table}))
    for name, values in columns.items():
        assert found[name] == values.astype(str).tolist()
        assert found[f"some_{name}"] == np.where(known, values.astype(str), "null").tolist()
