"""The CSV export gives every value back, and a spreadsheet runs none of them."""

import csv
import json
import re

import pandas as pd
import pytest
from capture.spools import BOOT, Recording, numbered
from formats.scene import SIMULATOR, record_scene

import rocproxy
from rocproxy.formats.export import text_rows
from rocproxy.trace.tables import TABLES


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def cell(value):
    """Return what a cell must hold, once a leading apostrophe is taken off."""
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    if pd.api.types.is_list_like(value):
        return "\n".join(value)
    return "" if pd.isna(value) else str(value).lower() if isinstance(value, bool) else str(value)


def export_kernels(folder, *symbols):
    recording = Recording(folder)
    process = recording.process()
    process.queue()
    raw = numbered(len(symbols))
    for number, symbol in enumerate(symbols):
        raw.view("u8")[number, 4] = number + 1
        process.kernel(number + 1, symbol)
    process.submit(raw)
    process.exit()
    return rocproxy.export(recording.finish(), "csv", folder / "out")


@pytest.mark.parametrize("bytes_at_once", [1, 1 << 20])
def test_every_cell_of_every_table_round_trips(tmp_path, monkeypatch, bytes_at_once):
    monkeypatch.setattr(text_rows, "_BYTES_AT_ONCE", bytes_at_once)
    trace = record_scene(tmp_path, simulator=SIMULATOR)
    done = rocproxy.export(trace, "csv", tmp_path / "out")
    for table in TABLES:
        rows, stored = (
            read(done.path / f"{table}.csv"),
            trace.read(table, TABLES[table].schema.names),
        )
        for name, column in stored.items():
            values = column.tolist()
            if column.dtype.kind == "u":
                values = [value if pd.isna(value) else hex(value) for value in values]
            assert [row[name].removeprefix("'") for row in rows] == [*map(cell, values)], name
        assert all(row["simulated"] == "true" for row in rows)
    assert done.written["packets"] == 8
    assert done.left_out == {}
    assert json.loads((done.path / "export.json").read_text())["notes"] == done.notes


def test_grids_and_times_come_in_forms_that_a_spreadsheet_holds(tmp_path):
    done = rocproxy.export(record_scene(tmp_path), "csv", tmp_path / "out")
    first = read(done.path / "packets.csv")[0]
    assert (first["grid_x"], first["blocks_x"], first["blocks_y"]) == ("1048576", "1024", "1")
    assert (first["time"], first["elapsed"], first["duration"]) == (str(BOOT + 10), "10", "200")
    assert first["completion_signal"] == "0xffffffffffffffc0"


def test_no_text_starts_a_formula(tmp_path):
    risky = ["=1+1", "+1", "-1", "@SUM(1)", "\t=1", "\r=1", "  =1", "\uff1d1", "'quoted"]
    done = export_kernels(tmp_path, *risky, "a=b")
    symbols = [row["symbol"] for row in read(done.path / "packets.csv")]
    assert symbols == [*(f"'{text}" for text in risky), "a=b"]
    assert done.notes[-1].startswith("Formulas:")


def test_a_text_too_long_for_a_cell_is_kept_in_pieces(tmp_path):
    symbol = "k" + "=" * 40_000
    done = export_kernels(tmp_path, symbol, symbol)
    (stub,) = {row["symbol"] for row in read(done.path / "packets.csv")}
    key = re.fullmatch(r"k={199}\.\.\. \[(text-\w+)\]", stub)[1]
    pieces = [row["text"] for row in read(done.path / "long_texts.csv") if row["key"] == key]
    assert [piece[0] for piece in pieces] == list("k'''''")
    assert "".join(piece.removeprefix("'") for piece in pieces) == symbol
    assert done.notes[-1].startswith("Long texts: 1 text ")
