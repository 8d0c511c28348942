"""Every command gives a clear error for a damaged trace, or says that it is incomplete."""

import json
import shutil

import pyarrow as pa
import pytest
from capture.damage import SENT, write_spool
from capture.spools import Recording
from click.testing import CliRunner
from rocproxy.cli.main import main

import rocproxy
from rocproxy.trace.files import seal, store
from rocproxy.trace.tables import TABLES

COMMANDS = [["summary"], ["summary", "--json"], ["packets"], ["packets", "--json"], ["recover"]]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    recording = Recording(tmp_path_factory.mktemp("original"))
    write_spool(recording)
    assert recording.finish().complete
    return recording.path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def run_commands(path):
    """Return each command's status and output. A traceback is raised."""
    for command in COMMANDS:
        done = CliRunner().invoke(main, [*command, str(path)], catch_exceptions=False)
        yield done.exit_code, done.output


def flip(part):
    data = bytearray(part.read_bytes())
    data[len(data) // 2] ^= 1
    part.write_bytes(data)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "damage", [flip, lambda part: shutil.rmtree(part.parent)], ids=["flipped", "no-table"]
)
def test_a_damaged_table_leaves_the_rest_readable_and_incomplete(path, table, damage):
    damage(min((path / table).glob("*.parquet")))  # the empty part, if the table has no rows
    trace = rocproxy.load(path)
    assert len(trace.packets) == (0 if table == "packets" else SENT)
    assert (len(getattr(trace, table)), trace.problems[0].cause) == (0, "damaged_parts")
    for status, output in run_commands(path):
        assert (status, "Incomplete:" in output or '"complete": false' in output) == (0, True)


def test_any_flipped_byte_or_cut_in_a_part_is_noticed(original):
    data = store.part_path(original, "kernels", 0).read_bytes()
    assert seal.is_intact(data)
    for at, byte in enumerate(data):
        assert not seal.is_intact(data[:at] + bytes([byte ^ 1 << at % 8]) + data[at + 1 :])
        assert not seal.is_intact(data[:at])


@pytest.mark.parametrize(
    ("file", "change", "reason"),
    [
        ("manifest.json", {"version": store.FORMAT_VERSION + 1}, "Install a newer rocproxy"),
        ("manifest.json", {"command": [1]}, "command is of type int, not str"),
        ("manifest.json", {"format": "other"}, "is not a trace"),
        ("manifest.json", "", "is not a trace, or is damaged"),
        ("manifest.json", "[" * 100_000, "is not a trace, or is damaged"),
        ("launches/*.json", "{", "Cannot understand"),
        ("launches/*.json", "[]", "Cannot understand"),
        ("launches/*.json", {"rank": "0"}, "rank is of type str, not int"),
        ("launches/*.json", {"tally": None}, "tally is of type NoneType, not dict"),
        ("launches/*.json", {"returncode": -999}, "no program ends with its returncode"),
        ("launches/*.json", {"simulator": {"arch": "gfx90a"}}, "no arch or no gpus"),
        ("launches/*.json", {"id": "../packets"}, "its id is not the name of the file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_manifest_or_launch_is_named(path, file, change, reason):
    (target,) = path.glob(file)
    if isinstance(change, dict):
        change = json.dumps(json.loads(target.read_text()) | change)
    target.write_text(change)
    with pytest.raises(rocproxy.TraceError, match=reason):
        rocproxy.load(path)
    for status, output in run_commands(path):
        assert (status, reason in output) == (1, True)


@pytest.mark.parametrize("name", ["packets", "manifest.json"])
def test_a_folder_or_file_that_is_no_trace_is_refused(path, name):
    for status, output in run_commands(path / name):
        assert (status, "is not a trace" in output) == (1, True)


@pytest.mark.parametrize(
    "stray", ["._{name}", "{stem} (1){suffix}", "{name}:Zone.Identifier", "notes{suffix}"]
)
def test_stray_files_beside_a_traces_own_change_nothing(path, stray):
    before = list(run_commands(path))
    for own in list(path.rglob("*")):
        name = stray.format(name=own.name, stem=own.stem, suffix=own.suffix)
        own.with_name(name).write_bytes(b"\0\5\26\7Mac OS X")
    assert list(run_commands(path)) == before
    assert rocproxy.load(path).complete


@pytest.mark.parametrize("window", [None, (0, None)])
def test_a_lack_of_memory_is_not_taken_for_damage(path, monkeypatch, window):
    def refuse(_path):
        raise pa.ArrowMemoryError("no memory")

    listed = rocproxy.load(path, window=window)
    assert listed.count("packets") > 0
    monkeypatch.setattr(seal, "open_intact", refuse)
    with pytest.raises(MemoryError):
        listed.read("packets", ["time"])
    with pytest.raises(MemoryError):
        rocproxy.load(path, window=window).count("packets")
