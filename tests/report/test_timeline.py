"""The timeline, under a real mouse, wheel and keyboard."""

import pytest
from analysis.calls.scripted import MS, Script
from capture.spools import BOOT, Recording, numbered
from report.scene import KERNARG, SIGNAL, US
from selenium.webdriver.common.keys import Keys
from support.large import write_job
from support.programs import ROOT

import rocproxy
from rocproxy import import_trace
from rocproxy.analysis.status import status

pytestmark = pytest.mark.xdist_group("browser")

ROWS = [
    *("Thread 7", ""),
    *("Queue 1 submitted", "depth, peak 2", "on the GPU", ""),
    *("Queue 2 submitted", "depth, peak 7", "on the GPU"),
    "Copies host → device",
]
GPU_1, GPU_2 = 4, 8
WHOLE = (-10 * US, 1010 * US)


def colour(page, row, time):
    x, y = page.place(row, time)
    return page.run(
        """const plot = document.querySelector(".plot"), box = plot.getBoundingClientRect();
        const at = [arguments[0] - box.left, arguments[1] - box.top].map(Math.round);
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(plot, ...at, 1, 1, 0, 0, 1, 1);
        return [...copy.getImageData(0, 0, 1, 1).data];""",
        x,
        y,
    )


def title(page, expected):
    """Wait for the inspector to show that event, and return its times."""
    page.until(lambda: page.texts(".inspector h3") == [expected])
    return page.texts(".inspector header > span")[0]


def test_a_click_shows_the_decoded_packet_with_all_64_bits(page):
    assert page.texts(".labels > *") == ROWS
    fields = page.inspect(GPU_1, 200 * US)
    assert title(page, "gemm(float*)") == "200 µs from 100.000 µs"
    expected = {
        "queue": "1",
        "index": "0",
        "symbol": "_Z4gemmPf",
        "header": "0x1502",
        "barrier": "yes",
        "release": "system",
        "grid": "1,048,576 \N{MULTIPLICATION SIGN} 2 work-items",
        "blocks": "4,096",
        "lds": "512 bytes",
        "kernarg": hex(KERNARG),
        "completion_signal": hex(SIGNAL),
        "start": f"{BOOT + 100 * US} ns",
    }
    assert {name: fields[name] for name in expected} == expected


def test_every_sort_of_event_is_where_its_times_say(page):
    assert page.inspect(GPU_1 + 1, 580 * US)["kernel"] == "relu"
    assert page.inspect("Queue 2 submitted", 250 * US)["depth"] == "7"
    assert page.inspect("Copies host → device", 640 * US)["bytes"] == "4,096 bytes"
    assert page.inspect(1, 100 * US)["path"] == "<b>never ends/inner"
    assert page.inspect("Thread 7", 990 * US)["open"] == "yes"
    page.pointer(page.place(GPU_2, 800 * US))
    assert page.texts(".tooltip > *") == ["relu", "300 µs from 700.000 µs"]
    page.pointer(page.place(GPU_1, 850 * US), press=True)
    assert page.texts(".inspector dt") == []


def test_arrows_lead_from_a_producer_to_its_waiter(page):
    assert page.texts(".hint") == ["2 arrows from signal to waiter"]
    page.inspect(GPU_1, 200 * US)
    page.click(".links button", "barrier_and · Queue 2")
    assert title(page, "barrier_and") == "240 µs from 70.000 µs"
    assert page.fields()["dep_signal_0"] == hex(SIGNAL)
    page.inspect(GPU_2, 500 * US)
    assert page.texts(".links") == ["Waits for 4.00 KiB · Copies host → device"]


def test_the_wheel_zooms_about_the_pointer_and_drags_pan_and_choose(page):
    assert page.view() == WHOLE
    point = page.place(GPU_2, 850 * US)
    page.wheel(point, -400)
    start, end = page.view()
    assert end - start == pytest.approx(255 * US)
    assert page.place(GPU_2, 850 * US) == pytest.approx(point, abs=5)
    page.pointer(page.place(GPU_2, 700 * US), page.place(GPU_2, 800 * US), press=True)
    assert page.view()[0] == pytest.approx(start - 100 * US, abs=US)
    page.click(".toolbar button", "Whole run")
    assert page.view() == pytest.approx(WHOLE)
    on_ruler = [(x, y - 22) for x, y in (page.place(0, 400 * US), page.place(0, 600 * US))]
    page.pointer(*on_ruler, press=True)
    assert page.view() == pytest.approx((400 * US, 600 * US), abs=2 * US)
    assert page.inspect(GPU_1, 450 * US)["index"] == "1"


def test_keys_alone_select_and_zoom(page):
    page.type(".scroller", Keys.DOWN * 3)
    assert title(page, "gemm(float*)") == "submitted at 0 ns"
    page.type(".scroller", Keys.RIGHT * 2)
    assert title(page, "relu") == "submitted at 90.000 µs"
    page.type(".scroller", Keys.DOWN + "f")
    assert page.view() == (-10 * US, 590 * US)
    page.type(".scroller", "d")
    assert page.view() == pytest.approx((90 * US, 690 * US))
    page.type(".scroller", Keys.ESCAPE + "w" * 30)
    assert page.view()[1] - page.view()[0] == pytest.approx(20)
    page.type(".scroller", "0")
    assert page.view() == pytest.approx(WHOLE)


def test_a_kernel_keeps_its_colour_and_can_be_highlighted(page):
    relu, gemm = [126, 166, 246, 255], [246, 173, 98, 255]
    assert [colour(page, GPU_2, 950 * US), colour(page, GPU_1, 270 * US)] == [relu, gemm]
    assert colour(page, GPU_1, 850 * US) == [0, 0, 0, 0]
    page.click("#kernels .action button")
    assert colour(page, GPU_2, 950 * US) == relu
    assert colour(page, GPU_1, 270 * US)[3] == 36


def test_a_highlight_does_not_dim_the_call_that_sent_the_selected_kernel(show, tmp_path):
    run = Script(tmp_path)
    run.send(2 * MS, call=run.call("hipLaunchKernel", 1 * MS, 3 * MS, stream=0))
    page = show(run.finish())
    plain = colour(page, "Thread 7 calls", 3 * MS // 2)
    page.click("#kernels .action button")
    page.fields()
    assert colour(page, "Thread 7 calls", 3 * MS // 2) == plain


def test_an_untimed_trace_shows_submit_times_across_parts(show, tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    for first in (0, 40_000):
        process.submit(numbered(40_000, first))
        recording.collector.drain()
    process.exit()
    trace = recording.finish()
    page = show(trace)
    assert len(trace.parts("packets")) > 1
    assert page.texts(".labels > *") == ["Queue 1 submitted", "depth, peak 0"]
    assert "Submit times only" in page.texts("#timeline > header")[0]
    fields = page.inspect(0, 70_000)
    assert int(fields["index"]) == int(fields["kernarg"], 16) == pytest.approx(70_000, abs=200)


def test_an_imported_trace_shows_only_what_its_source_knew(show, tmp_path):
    import_trace(ROOT / "tests/formats/data/layers_kernel_trace.csv", tmp_path / "trace")
    trace = rocproxy.load(tmp_path / "trace")
    page = show(trace)
    assert page.texts(".notice")[0].startswith("Imported from rocprofv3.")
    assert "Barriers" not in page.texts(".tile dt, th")
    assert not [row for row in page.texts(".labels > *") if "submitted" in row or "depth" in row]
    page.type(".scroller", Keys.DOWN)
    fields = page.fields()
    assert fields["start"] == f"{trace.packets['start'].min()} ns"
    assert not {"header", "depth", "kernarg"} & {*fields}


def test_an_import_names_no_direction_pid_or_host_that_it_lacks(show, tmp_path):
    columns = "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp"
    (source := tmp_path / "source").mkdir()
    kernels = ROOT / "tests/formats/data/layers_kernel_trace.csv"
    for name in ("one", "two"):
        rows = f"{columns}\nMEMORY_COPY,MEMORY_COPY_NONE,0,1,1000,2000\n"
        (source / f"{name}_kernel_trace.csv").write_bytes(kernels.read_bytes())
        (source / f"{name}_memory_copy_trace.csv").write_text(rows)
    import_trace(source, tmp_path / "trace")
    page = show(rocproxy.load(tmp_path / "trace"))
    assert page.texts(".labels .group") == ["Process 0", "Process 1"]
    assert page.texts(".labels > *").count("Copies, direction unknown") == 2
    assert page.texts(".tile")[-1] == "Processes 2 on unknown hosts"


def test_beyond_the_limit_it_aggregates_and_says_so(show, tmp_path):
    trace = rocproxy.load(write_job(tmp_path, ranks=1, parts_each=3, rows=1000, timing=True))
    page = show(trace, max_rows=40)
    assert page.texts(".notice")[0].startswith("Aggregated: the timeline shows 3,000 packets in")
    assert page.texts(".toolbar .chip") == ["Aggregated"]
    assert page.texts(".tile .value")[0] == "3,000"
    assert [*page.inspect("Queue 1 submitted", 200 * US)] == ["among them", "peak depth"]
    assert page.texts(".inspector h3")[0].endswith(" packets")
    assert page.inspect("Thread 7", 200 * US)["name"] == "step"


def test_many_ranks_start_folded_and_only_rows_in_view_exist(show, tmp_path):
    page = show(rocproxy.load(write_job(tmp_path, ranks=30, parts_each=1, rows=200)))
    assert page.texts(".labels > *") == [f"Rank {rank}" for rank in range(21)]
    page.type("[placeholder='Filter rows']", "rank 27")
    page.click(".labels .group")
    assert page.inspect("Queue 27002 submitted", 600 * US)["rank"] == "27"


@pytest.mark.runtimes("6.3")
@pytest.mark.mode("plain")
def test_a_call_that_never_returned_reaches_the_end_of_the_run(show, run_traced):
    with pytest.raises(rocproxy.ProgramHangError) as raised:
        run_traced("hip_calls", "stuck_silently", hang_after=2, kill_on_hang=True)
    trace = rocproxy.load(raised.value.trace_path)
    [call] = status(trace.path).processes[0].calls
    start, end = show(trace).view()
    assert end - start > call.age > 1.5e9
