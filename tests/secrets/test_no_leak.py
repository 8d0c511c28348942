"""Plants secrets, and searches all that rocproxy writes and prints for them."""

import base64
import json
import re
import shlex
import shutil
import zlib
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from capture.spools import Recording
from click.testing import CliRunner
from rocproxy.cli.main import main
from support.programs import ROOT

import rocproxy
from rocproxy import gate
from rocproxy.capture.spool.layout import EventKind, FactKey
from rocproxy.doctor.variables import check_tools
from rocproxy.trace.files import parts

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("5.2")]

SECRET = "Zq7xW2pLm9Rt4Vb8Nc3K"
NUMBER = "739104628517"
ARGUMENTS = [f"--api-key={SECRET}", "--hf_token", SECRET, f"https://me:{SECRET}@host/a"]
ARGUMENTS += [f"hf_{SECRET}", "--max-tokens", "512"]
MASKED = ["--api-key=***", "--hf_token", "***", "https://***@host/a", "***", "--max-tokens", "512"]
# The shim leaves out the rest of an argument too.
MASKED_BY_SHIM = [argument.removesuffix("@host/a") for argument in MASKED]
VARIABLES = {"HIP_API_KEY": NUMBER, "ROCM_REPO_TOKEN": SECRET, "DEBUG_HIP_LOGIN": SECRET}
EXPORTS = ("perfetto", "csv", "rocprofv3-csv", "rocprofv3-json")


def contents(file):
    """Return a file's bytes, and what is compressed in them."""
    data = file.read_bytes()
    if file.suffix == ".parquet":
        return data + repr(pq.read_table(file).to_pydict()).encode()
    if file.suffix == ".html":
        blocks = re.findall(rb"[A-Za-z0-9+/]{200,}=*", data)
        assert blocks
        return data + b"".join(zlib.decompress(base64.b64decode(block)) for block in blocks)
    with suppress(zlib.error):
        return zlib.decompress(data, wbits=47)
    return data


def has_secret(data):
    return SECRET.encode() in data or NUMBER.encode() in data


def leaks(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    return [str(file.relative_to(folder)) for file in files if has_secret(contents(file))]


def use_in_every_way(path, out):
    """Run every command that reads a trace, and keep all their files and output in `out`."""
    out.mkdir()
    file = out / "app.toml"
    commands = [(name, path) for name in ("summary", "packets", "status", "shmem", "recover")]
    commands += [("diff", path, path), ("report", path, "-o", out / "report.html")]
    commands += [("export", path, "--to", kind, "-o", out / kind, "--force") for kind in EXPORTS]
    commands += [("import", out / "rocprofv3-csv", "-o", out / "imported", "--force")]
    commands += [("baseline", file, "--trace", path)]
    reports = ("--junit", out / "junit.xml", "--markdown", out / "check.md")
    commands += [("check", file, "--trace", path, *reports)]
    printed = []
    for command in commands:
        for form in ([], ["--json"]):
            result = CliRunner().invoke(main, [*map(str, command), *form], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            printed.append(result.output)
    trace = rocproxy.load(path)
    tables = [trace.processes, *trace.scan("processes"), trace.read("processes", ["command"])]
    tables.append(trace.to_dask("processes").compute())
    printed += [repr(trace), repr(trace.launches), *(table.to_json() for table in tables)]
    printed += [rocproxy.summary(trace)._repr_html_(), rocproxy.timeline(trace)._repr_html_()]
    file.write_text(file.read_text().replace("\ndispatch = ", "\ndispatch = 9"))
    printed.append(json.dumps(gate.check(file, trace).as_dict()))
    (out / "printed").write_text("\n".join(printed))


def test_no_secret_is_stored_or_shown(run_cli, build, runtime, tmp_path):
    child = shlex.join([str(build("gate_steps")), "3", *ARGUMENTS])
    env = VARIABLES | {"HIP_LICENCE": NUMBER, "HIP_LAUNCH_BLOCKING": "0"}
    done = run_cli("trace", "--sim", "--", "sh", "-c", f"{child}; true", env=env, check=True)
    (tmp_path / "printed").write_text(done.stdout + done.stderr)
    (path,) = (tmp_path / "traces").iterdir()

    use_in_every_way(path, tmp_path / "out")

    assert leaks(tmp_path) == []
    (process,) = rocproxy.load(path).processes.itertuples()
    assert shlex.split(process.command)[2:] == MASKED_BY_SHIM
    assert {*VARIABLES, "HIP_LICENCE", "HIP_LAUNCH_BLOCKING=0"} <= {*process.variables}


def test_a_spool_that_outlives_its_launcher_has_no_secret(run_cli, build, runtime, tmp_path):
    # The launcher is killed before the program starts the runtime, so nothing reads the spool.
    program = [build("gate_steps"), "3", *ARGUMENTS]
    command = ["sh", "-c", 'kill -KILL $PPID; exec "$@"', "sh", *program]
    run_cli("trace", "--sim", "--spool", tmp_path, "-o", "t", "--", *command, env=VARIABLES)

    (spool,) = tmp_path.rglob("*.spool")
    assert b"--max-tokens\x00512" in spool.read_bytes()
    assert leaks(tmp_path) == []
    assert (
        shlex.split(rocproxy.recover(tmp_path / "t").processes["command"][0])[2:] == MASKED_BY_SHIM
    )


def test_a_journal_has_no_secret_that_a_spool_had(tmp_path, monkeypatch):
    monkeypatch.setattr("rocproxy.capture.recorder.FLUSH_SECONDS", 0)
    recording = Recording(tmp_path)
    process = recording.process(variables=[f"HIP_LICENCE={NUMBER}"])
    process.event(EventKind.FACT, "\0".join(["app", *ARGUMENTS, ""]), key=FactKey.COMMAND)
    recording.collector.poll()

    (journal,) = recording.path.rglob("*.journal")
    assert b"--api-key=***\0" in journal.read_bytes()
    assert leaks(recording.path) == []


@pytest.fixture
def older_trace(tmp_path):
    """A trace of the first release, which stored commands and variables as they were."""
    path = shutil.copytree(ROOT / "traces/format-1/steps", tmp_path / "old")
    command = ["./steps", *ARGUMENTS]
    for file in (path / "manifest.json", *path.glob("launches/*.json")):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"command": command}))
    (part,) = path.glob("processes/0*.parquet")
    table = pq.read_table(part)
    (row,) = table.to_pylist()
    row["command"] = shlex.join(command)
    row["variables"] += [f"{name}={value}" for name, value in VARIABLES.items()]
    parts.write_part(part, pa.Table.from_pylist([row], table.schema))
    assert len(leaks(path)) == 3
    return path


def test_an_older_trace_shows_no_secret(older_trace, tmp_path):
    use_in_every_way(older_trace, tmp_path / "out")

    assert leaks(tmp_path / "out") == []
    trace = rocproxy.load(older_trace)
    assert trace.complete
    assert trace.command == shlex.split(trace.processes["command"][0]) == ["./steps", *MASKED]


def test_an_older_baseline_holds_and_an_update_removes_its_secret(older_trace, tmp_path):
    file, trace = tmp_path / "app.toml", rocproxy.load(older_trace)
    gate.update(file, [trace])
    switches = f'\nswitches = ["DEBUG_HIP_LOGIN={SECRET}"]\ngpu = '
    file.write_text(file.read_text().replace("\ngpu = ", switches))
    assert SECRET in file.read_text()

    assert gate.check(file, trace).status == "holds"
    assert SECRET not in repr(gate.update(file, [trace])) + file.read_text()


def test_the_command_that_accepts_a_change_says_what_is_masked(run_cli, build, runtime, tmp_path):
    program, options = build("gate_steps"), {"env": VARIABLES | {"TMPDIR": str(tmp_path)}}
    run_cli("baseline", "a.toml", "--sim", "--runs", "1", "--", program, 2, check=True, **options)
    reports = ("--junit", "junit.xml", "--markdown", "check.md")
    done = run_cli(
        "check", "a.toml", "--sim", *reports, "--", program, 3, *ARGUMENTS[:3], **options
    )
    (tmp_path / "printed").write_text(done.stdout + done.stderr)

    assert done.returncode == 1
    assert leaks(tmp_path) == []
    for name in ("printed", "junit.xml", "check.md"):
        assert (
            "Secrets are masked in this command. Before you run it, replace *** in the program's "
            "argument 2 (after --api-key=), argument 4 (after --hf_token)."
        ) in (tmp_path / name).read_text()


@pytest.mark.parametrize("program", [f"HF_TOKEN={SECRET}", f"./app --api-key {SECRET}"])
def test_a_program_that_cannot_start_is_named_without_its_secret(run_cli, program):
    done = run_cli("trace", "--", program)

    assert done.returncode == 127
    assert f"Cannot run {program.replace(SECRET, '***')}" in done.stderr


def test_a_command_given_as_one_text_is_refused_without_its_secret():
    with pytest.raises(rocproxy.RocproxyError, match=re.escape("not './app --token ***'.")):
        rocproxy.run(f"./app --token {SECRET}")


def test_the_doctor_shows_no_secret():
    (finding,) = check_tools({"ROCP_TOOL_LIB": f"tool.so?token={SECRET}"})
    assert "ROCP_TOOL_LIB loads tool.so?token=***" in finding.message


def test_an_import_does_not_carry_the_secret_in_a_line_that_it_quotes(tmp_path):
    source = tmp_path / "kernel_trace.csv"
    rows = (ROOT / "tests/formats/data/layers_kernel_trace.csv").read_text()
    source.write_text(f"{rows}+ app --api-key {SECRET}\n")

    trace = rocproxy.import_trace(source, tmp_path / "t")

    assert "app --api-key ***" in str(trace.problems[0])
    assert leaks(trace.path) == []
