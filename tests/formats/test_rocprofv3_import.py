"""rocprofv3's CSV files become a trace, however they were saved, and nothing is made up."""

import csv
import io
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import rocproxy
from rocproxy.analysis.axis import Axis
from rocproxy.formats.import_ import reading
from rocproxy.formats.rocprofv3.columns import KERNEL_COLUMNS, MARKER_COLUMNS
from rocproxy.trace.imported import LACKS

DATA = Path(__file__).with_name("data")
LAYERS = DATA / "layers_kernel_trace.csv"
START = 1_550_151_853_029_637


def raw(rows):
    """Write rows as rocprofv3 does: text in quotes, and nothing escaped."""
    cells = ([f'"{cell}"' if isinstance(cell, str) else str(cell) for cell in row] for row in rows)
    return "".join(",".join(row) + "\n" for row in cells)


def dispatches(names, version="7.0"):
    """Return a header and a row for each name. The n-th starts 1,001 ns after the one before."""
    rows = [KERNEL_COLUMNS[version]]
    for n, name in enumerate(names, 1):
        known = {
            "Kind": "KERNEL_DISPATCH",
            "Agent_Id": "Agent 2" if version == "7.0" else 2,
            "Kernel_Name": name,
            "Dispatch_Id": n,
            "Correlation_Id": n,
            "Start_Timestamp": START + 1001 * n,
            "End_Timestamp": START + 1001 * n + 503,
            "Group_Segment_Size": 96,
            "Grid_Size_X": 1_048_576,
        }
        rows.append([known.get(column, 1) for column in rows[0]])
    return rows


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def with_times(rows, spell):
    return [
        rows[0],
        *([spell(c) if isinstance(c, int) and c > START else c for c in r] for r in rows[1:]),
    ]


@pytest.fixture
def imported(tmp_path):
    """imported(text) or imported({file: text}) -> the trace of those files."""

    def run(files, **options):
        files = files if isinstance(files, dict) else {"a_kernel_trace.csv": files}
        for name, text in files.items():
            path = tmp_path / "source" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return rocproxy.import_trace(tmp_path / "source", tmp_path / "t", force=True, **options)

    return run


def test_a_set_of_files_gives_its_values_and_nulls_for_the_rest(tmp_path):
    trace = rocproxy.import_trace(DATA / "blur_kernel_trace.csv", tmp_path / "t")
    assert (trace.imported, trace.complete, trace.timed) == ("rocprofv3", True, True)
    assert trace.packets.iloc[0].dropna().to_dict() == {
        **{"process": 0, "pid": 4100, "tid": 4100, "queue": 1, "index": 0, "kind": "dispatch"},
        "kernel": "blur(float*, float const*, unsigned long)",
        **{"origin": "user", "grid_x": 640, "grid_y": 480, "grid_z": 1, "lds": 0, "scratch": 0},
        **{"workgroup_x": 16, "workgroup_y": 4, "workgroup_z": 1},
        **{"time": 2400000870001, "start": 2400000903117, "end": 2400003407951},
        **{"duration": 2504834, "short_kernel": "blur", "call": 5, "api": "hipLaunchKernel"},
    }
    copies = trace.copies
    assert copies["direction"].tolist() == ["host_to_device", "host_to_device", "device_to_host"]
    assert copies["source_agent"].tolist() == ["host", "host", "gfx1100"]
    assert (copies["end"] - copies["start"]).tolist() == [41207, 52309, 47111]
    assert copies["bytes"].isna().all()
    assert {"barriers", "headers", "symbols", "copy_sizes", "streams"} <= trace.lacks
    assert not trace.lacks & {"copies", "lds", "threads", "gpu_times"}
    assert pd.read_parquet(trace.path / "packets")["header"].isna().tolist() == [True]


def test_an_import_equals_what_a_plain_csv_reader_finds(tmp_path):
    expected = pd.read_csv(LAYERS).sort_values("Dispatch_Id")
    packets = rocproxy.import_trace(LAYERS, tmp_path / "t").read(
        "packets", ["kernel", "end", "lds"]
    )
    assert packets["kernel"].tolist() == expected["Kernel_Name"].tolist()
    assert packets["end"].tolist() == expected["End_Timestamp"].tolist()
    assert packets["lds"].isna().all()  # 7.0 gives the kernel's static size, not the launch's


@pytest.mark.parametrize(
    ("version", "lacks"), [("6.2", {"threads"}), ("6.3", set()), ("7.0", {"lds"})]
)
def test_every_version_is_put_in_the_order_of_dispatch(imported, version, lacks):
    header, *rows = dispatches("abc", version)
    trace = imported(raw([header, rows[2], rows[0], rows[1]]))
    assert trace.packets["kernel"].tolist() == [*"abc"]
    assert trace.packets["index"].tolist() == [0, 1, 2]
    assert trace.lacks & {"threads", "lds"} == lacks


NAMES = ['f<"a", "b">(int, char)', 'operator""_km(long)', '"x"', "a\nb", "=1+1;é", "k" * 20_000]


@pytest.mark.parametrize(
    "text",
    [
        raw(dispatches(NAMES)),
        raw(dispatches(NAMES)).removesuffix("\n"),
        "\ufeff" + saved(dispatches(NAMES)),
        "sep=;\n" + saved(dispatches(NAMES), delimiter=";") + ";;;\n\n",
        saved(dispatches(NAMES), delimiter="\t", quoting=csv.QUOTE_ALL),
        saved([row[::-1] for row in dispatches(NAMES)]),
        saved(with_times(dispatches(NAMES), "{:,}".format)),
        saved(with_times(dispatches(NAMES), lambda t: f"{t:,}".replace(",", ".")), delimiter=";"),
        saved(with_times(dispatches(NAMES), "{}.0".format)),
        saved(with_times(dispatches(NAMES), "{:.15E}".format)),
    ],
    ids=range(10),
)
def test_names_and_times_survive_however_the_file_was_saved(imported, monkeypatch, text):
    monkeypatch.setattr(reading, "_BLOCK", 7)  # so that a block ends at every line
    trace = imported(text)
    assert trace.problems == []
    assert trace.packets["kernel"].tolist() == NAMES
    assert trace.packets["start"].tolist() == [START + 1001 * n for n in range(1, 7)]
    assert "rounded" not in " ".join(trace.provenance.notes)


@pytest.mark.parametrize(
    ("spell", "words", "timed"),
    [
        ("{:.5E}".format, "to 10,000,000,000 ns, so they are left out", False),
        ("{:.14E}".format, "to 10 ns, so times are off", True),
        (lambda time: time // 10 * 10, "to 10 ns, so times are off", True),
    ],
)
def test_rounded_timestamps_are_reported(imported, spell, words, timed):
    trace = imported(saved(with_times(dispatches("abcdef"), spell)))
    assert words in " ".join(trace.provenance.notes)
    assert trace.packets["kernel"].tolist() == [*"abcdef"]
    assert trace.timed == timed
    assert trace.packets["end"].notna().tolist() == [timed] * 6


def test_rows_that_cannot_be_read_are_counted_and_the_first_is_named(imported):
    rows = dispatches("abcde", "6.2")
    rows[2][rows[0].index("End_Timestamp")] = "#NUM!"
    rows[3][rows[0].index("Grid_Size_Y")] = "1.000"  # one, or a thousand
    trace = imported(raw(rows) + '"KERNEL_DISPATCH",2,1,1,"cut sho')
    assert trace.packets["kernel"].tolist() == [*"ade"]
    [problem] = trace.problems
    assert (problem.cause, problem.count) == ("unread_lines", 3)
    assert "line 3: End_Timestamp is '#NUM!'" in problem.message


def test_a_line_break_inside_a_number_joins_nothing(imported):
    trace = imported(raw(dispatches("ab")).replace("1048576", "1048\n576", 1))
    assert (trace.packets["kernel"].tolist(), trace.problems[0].count) == (["b"], 2)


def test_gaps_and_repeats_among_the_dispatches_make_it_incomplete(imported):
    header, a, _, _, d = dispatches("abcd")
    found = {one.cause: one.count for one in imported(raw([header, a, d, d])).problems}
    assert found == {"missing_packets": 2, "surplus_packets": 1}


def test_mangled_names_give_symbols(imported):
    packets = imported(raw(dispatches(["_Z5scalePf.kd", "__amd_rocclr_copyBuffer.kd"]))).packets
    assert packets["symbol"].tolist() == ["_Z5scalePf", "__amd_rocclr_copyBuffer"]
    assert packets["kernel"].tolist() == ["scale(float*)", "__amd_rocclr_copyBuffer"]
    assert packets["origin"].tolist() == ["user", "runtime"]


def test_api_calls_tell_when_and_in_which_range_a_kernel_was_launched(imported):
    def calls(*rows):
        return raw([MARKER_COLUMNS, *(["API", name, 7, *rest] for name, *rest in rows)])

    markers = calls(('say "hi"', 1, 9, 120, 130), ("step", 1, 8, 100, 200), ("io", 0, 10, 150, 300))
    files = {"a_kernel_trace.csv": raw(dispatches("abcd")), "a_marker_api_trace.csv": markers}
    without = imported(files)
    assert without.ranges["path"].tolist() == ["step", 'step/say "hi"', "io"]
    assert without.ranges["kind"].tolist() == ["push", "push", "start"]
    assert without.packets["range"].isna().all()

    times = [125, 160, 250, 400]
    launches = calls(*(("hipLaunchKernel", 1, n, t, t + 1) for n, t in enumerate(times, 1)))
    packets = imported({"a_hip_api_trace.csv": launches}).packets
    assert packets["time"].tolist() == times
    assert packets["range"].dropna().tolist() == ['step/say "hi"', "step", "io"]


@pytest.mark.parametrize(
    ("names", "options", "pids", "ranks"),
    [
        (["n/900_", "n/1000_"], {}, [900, 1000], []),
        (["n/900_", "n/1000_"], {"as_ranks": True}, [900, 1000], [0, 1]),
        (["0_", "1_"], {}, [], [0, 1]),
        (["rank_2/x_", "rank_10/x_"], {}, [], [2, 10]),
    ],
)
def test_each_set_of_files_is_a_process(imported, names, options, pids, ranks):
    texts = raw(dispatches("a")), raw(dispatches("bb"))
    files = {f"{name}kernel_trace.csv": text for name, text in zip(names, texts, strict=True)}
    trace = imported(files, **options)
    assert trace.processes["packets"].tolist() == [1, 2]
    assert trace.queues["queue"].tolist() == [1, 1001]
    assert trace.processes["pid"].dropna().tolist() == pids
    assert trace.processes["rank"].dropna().tolist() == ranks
    assert ("ranks" in trace.lacks) == (not ranks)


def database(table):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE {table} (id)")
        return connection.serialize()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (database("notes"), "is an SQLite database of no known profiler"),
        ('"Index","Kernel_Name","GPU_ID"\n0,"a",1\n', "is the CSV of rocprof v2"),
        ((DATA / "filtered_hip_api_stats.csv").read_bytes(), "holds totals by name"),
        ((DATA / "blur_hip_api_trace.csv").read_bytes(), "trace of API calls or markers"),
        ('{"traceEvents": []}', "is a timeline for Perfetto or Chrome"),
        (raw(dispatches("a")).encode("utf-16"), "is UTF-16 text. Save it as CSV in UTF-8"),
        (raw(dispatches("a")).replace("Queue_Id", "Q"), "has no column Queue_Id"),
        (raw(dispatches("")), "has column names, but no dispatch"),
        (raw(dispatches("")) + "a,b\n", "No row could be understood"),
        ("", "is empty"),
        ("hello\n", "neither .* a kernel trace of rocprofv3 .* an AMD_LOG_LEVEL log"),
    ],
    ids=range(11),
)
def test_other_files_are_named_for_what_they_are(imported, tmp_path, content, words):
    with pytest.raises(rocproxy.SourceError, match=words):
        imported({"file": content})
    assert not (tmp_path / "t").exists()


def test_a_trace_is_replaced_only_on_request_and_only_by_a_good_import(tmp_path):
    rocproxy.import_trace(LAYERS, tmp_path / "t")
    with pytest.raises(rocproxy.TraceError, match="--force"):
        rocproxy.import_trace(LAYERS, tmp_path / "t")
    with pytest.raises(rocproxy.SourceError, match="No such file"):
        rocproxy.import_trace(tmp_path / "absent", tmp_path / "t", force=True)
    assert len(rocproxy.load(tmp_path / "t").packets) == 40


def test_the_manual_explains_every_name_in_lacks():
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text()
    assert [name for name in LACKS if f"`{name}`" not in manual] == []


def test_a_carriage_return_is_text_in_quotes_and_else_a_line_end(imported):
    names = ["a\rb", "c\r\nd", "e", "f"]
    trace = imported(raw(dispatches(names)).removesuffix("\n") + "\r\n")
    assert (trace.packets["kernel"].tolist(), trace.problems) == (names, [])
    trace = imported(raw(dispatches(["e", "f"])).replace('"e"', "e\re"))
    assert [(problem.cause, problem.count) for problem in trace.problems] == [("unread_lines", 1)]


def test_the_axis_begins_with_the_earliest_process(imported):
    rows = dispatches(["k"])
    late = with_times(rows, lambda time: time + 5000)
    trace = imported({"0_kernel_trace.csv": raw(late), "1_kernel_trace.csv": raw(rows)})
    assert (trace.packets["start"] + Axis(trace.path).shift(0)).tolist() == [0, 5000]
