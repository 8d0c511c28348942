"""The commands follow from the list of formats, and what they write from the list of tables."""

import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from capture.spools import BOOT
from formats.scene import record_scene
from support.launch import run_process

import rocproxy
from rocproxy.formats import EXPORTERS, IMPORTERS
from rocproxy.formats.format import Importer
from rocproxy.formats.import_ import importing
from rocproxy.formats.import_.reading import ImportedProcess
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.schema import INT64, columns
from rocproxy.trace.tables.table import Table


@pytest.mark.parametrize(
    ("command", "names"), [("export", [*EXPORTERS]), ("import", [one.name for one in IMPORTERS])]
)
def test_help_lists_every_format_and_loads_nothing_slow(command, names):
    program = f"""
import sys
from rocproxy.cli.main import main
main([{command!r}, "--help"], standalone_mode=False)
print("Loaded:", sorted({{"numpy", "pandas", "pyarrow", "sqlite3"}} & sys.modules.keys()))
"""
    shown = run_process([sys.executable, "-c", program]).stdout
    listed = shown.partition("Formats:\n")[2].partition("\n\n")[0]
    assert [line.split()[0] for line in listed.splitlines() if line[2] != " "] == names
    assert shown.endswith("Loaded: []\n")


def read_kernel_list(paths, reading):
    """Read a made-up format, which has a title and then a kernel's name on each line."""
    [path] = paths
    reading.files.append(path)
    names = pd.Series(path.read_text().splitlines()[1:], dtype="category")
    packets = pd.DataFrame({"kernel": names, "queue": 1, "time": 5, "kind": "dispatch"})
    stacks = pd.DataFrame({"stack": [1], "function": ["main"]})
    queues, kernels = pd.DataFrame({"queue": [1]}), packets[["kernel"]]
    return [ImportedProcess(path, packets, queues, kernels, other_tables={"stacks": stacks})]


def test_a_new_importer_is_recognised_read_and_named_in_errors(tmp_path, monkeypatch):
    reader = SimpleNamespace(
        recognise=lambda sample: sample.head.startswith(b"KERNELS\n"), read=read_kernel_list
    )
    monkeypatch.setitem(sys.modules, "kernel_list", reader)
    added = Importer(name="list", source="a list of kernels", module="kernel_list")
    monkeypatch.setattr(importing, "IMPORTERS", [*IMPORTERS, added])
    source = tmp_path / "source"
    source.mkdir()
    (source / "notes.txt").write_text("Nothing of use.\n")
    with pytest.raises(rocproxy.SourceError, match="nor a list of kernels nor an AMD_LOG_LEVEL"):
        rocproxy.import_trace(source, tmp_path / "trace")

    (source / "run.txt").write_text("KERNELS\nadd\nscale\n")
    trace = rocproxy.import_trace(source, tmp_path / "trace")
    assert (trace.imported, trace.complete) == ("list", True)
    assert trace.packets["kernel"].tolist() == ["add", "scale"]
    assert trace.stacks["function"].tolist() == ["main"]


def test_a_new_table_is_written_as_csv_and_counted_as_left_out_elsewhere(tmp_path, monkeypatch):
    path = record_scene(tmp_path).path
    phases = Table(
        name="phases",
        schema=columns(("time", INT64), ("end", INT64)),
        description="One row per phase.",
        noun="phase",
        plural="phases",
        window=("time",),
        duration=("time", "end"),
    )
    row = {"process": 0, "pid": 100, "time": BOOT + 10, "end": BOOT + 35}
    (path / "phases").mkdir()
    parts.write_part(store.part_path(path, "phases", 0), arrays.table_of_rows(phases.schema, [row]))
    monkeypatch.setitem(TABLES, "phases", phases)
    # The table was not there when the trace was recorded, so `processes` has no count of its rows.
    monkeypatch.setattr(rocproxy.Trace, "problems", [])

    out = rocproxy.export(path, "csv", tmp_path / "csv").path
    written = pd.read_csv(out / "phases.csv")
    assert written[["pid", "elapsed", "duration"]].to_numpy().tolist() == [[100, 10, 25]]
    for to in EXPORTERS.keys() - {"csv"}:
        assert rocproxy.export(path, to, tmp_path / to).left_out["phases"] == 1
