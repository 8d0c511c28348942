"""Every later release opens the files in traces/format-*/ whole. They are never remade.

`python tests/test_stored_formats.py TRACE > TRACE.json` describes a trace that is to join them.
"""

import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from rocproxy.cli.main import main

import rocproxy
from rocproxy.gate import baseline
from rocproxy.trace.files import store
from rocproxy.trace.tables import TABLES

TRACES = Path(__file__).parents[1] / "traces"
FROZEN = {"format-1": "14b0a3616c776162", "format-2": "88aeb786ee6c3860"}
FACTS = ("command", "complete", "returncode", "simulated", "timed")
ARRAYS = ("packet_bytes", "gpu_packet_bytes", "shmem_elements")
COUNTS = ("packets", "user_dispatches", "runtime_dispatches")


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def describe_column(column):
    """Return a column's type and a digest of its values, the same in every pandas."""
    values = column.astype(object).where(column.notna(), None).tolist()
    return f"{column.dtype} {digest(json.dumps(values, default=list).encode())}"


def describe_table(table):
    return {"rows": len(table)} | {name: describe_column(table[name]) for name in table}


def describe(path):
    trace = rocproxy.load(path)
    summary = json.loads(run("summary", path, "--json"))
    return {
        "facts": {name: getattr(trace, name) for name in FACTS},
        "arrays": {name: digest(getattr(trace, name)().tobytes()) for name in ARRAYS},
        "summary": {name: summary[name] for name in COUNTS},
    } | {name: describe_table(getattr(trace, name)) for name in TABLES}


def run(*args, status=0):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


@pytest.fixture(params=sorted(TRACES.glob("format-*/*/")), ids=lambda path: path.name)
def path(request, tmp_path):
    """A copy of a stored trace, beside its baseline and its description."""
    for suffix in (".toml", ".json"):
        shutil.copy(request.param.with_suffix(suffix), tmp_path)
    return shutil.copytree(request.param, tmp_path / request.param.name)


@pytest.fixture
def expected(path):
    return json.loads(path.with_suffix(".json").read_text())


def folder_digest(folder):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return digest(b"".join(bytes(file.relative_to(folder)) + file.read_bytes() for file in files))


def test_no_stored_file_was_changed_added_or_removed():
    assert {folder.name: folder_digest(folder) for folder in TRACES.glob("format-*")} == FROZEN


def test_the_formats_that_this_release_writes_are_stored():
    manifests = TRACES.glob("format-*/*/manifest.json")
    assert store.FORMAT_VERSION in {json.loads(file.read_text())["version"] for file in manifests}
    lines = {line for file in TRACES.glob("*/*.toml") for line in file.read_text().splitlines()}
    assert f"format = {baseline.FORMAT_VERSION}" in lines


def test_every_table_column_row_and_packet_byte_reads_as_it_did(path, expected):
    found = describe(path)
    for part, entries in expected.items():  # a later release may add tables and columns
        assert {name: found[part].get(name) for name in entries} == entries, part


def test_the_baseline_holds_before_and_after_an_update_and_keeps_its_edits(path):
    file = path.with_suffix(".toml")
    stored = file.read_text()
    assert ("of format 1" in run("check", file, "--trace", path)) == ("\nformat = 1" in stored)
    file.write_text(stored.replace("\ndispatch = ", "\ndispatch = 9", 1))
    assert "dispatch" in run("check", file, "--trace", path, status=1)

    edit = "# It may grow.\ndispatch = [0, 9000]  # mine"
    file.write_text(re.sub("(?m)^dispatch = .*", edit, stored, count=1))
    run("baseline", file, "--trace", path)
    updated = file.read_text()
    assert edit in updated
    assert f"\nformat = {baseline.FORMAT_VERSION}\n" in updated
    assert "of format 1" not in run("check", file, "--trace", path)
    run("baseline", file, "--trace", path)
    assert file.read_text() == updated


def test_every_command_reads_it(path, expected, tmp_path):
    def answer(*args):
        return json.loads(run(*args, "--json"))

    packets = answer("packets", path, "--raw")
    assert sorted(bytes.fromhex(packet["raw"]) for packet in packets) == sorted(
        map(bytes, rocproxy.load(path).packet_bytes())
    )
    assert len(answer("status", path)["processes"]) == expected["processes"]["rows"]
    shmem = answer("shmem", path)
    assert shmem["commands"] + shmem["host_calls"] == expected["shmem"]["rows"]
    assert answer("diff", path, path)["verdict"] == "same"
    assert answer("recover", path)["packets"] == expected["packets"]["rows"]

    run("report", path, "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().rstrip().endswith("</html>")
    for kind in ("perfetto", "csv", "rocprofv3-csv", "rocprofv3-json"):
        assert answer("export", path, "--to", kind, "-o", tmp_path / kind)["complete"]
    imported = answer("import", tmp_path / "rocprofv3-csv", "-o", tmp_path / "imported")
    assert imported["user_dispatches"] == expected["summary"]["user_dispatches"]


if __name__ == "__main__":
    print(json.dumps(describe(Path(sys.argv[1])), indent=1))
