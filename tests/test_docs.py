"""The manual is true: its code runs, its commands and flags exist, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import sys

import click
import pytest
from rocproxy.cli.main import main
from support import manual
from support.launch import ROCPROXY, run_cli, run_process
from support.programs import ROOT

import rocproxy
from rocproxy.gate.baseline import read_baseline

SHELLS = ("sh", "console")
STORED = ROOT / "traces" / "format-1"
# What a page's ./app is, if not the HIP example.
APPS = {"gate.md": ("gate_steps", "9"), "ranges.md": ("gate_steps", "9")}
# These show a finding, whose lines break where the length of its times makes them.
WRAPPED = (ROOT / "README.md", ROOT / "docs" / "tutorial.md")
# What a reader already has: traces by these names, and these names in Python.
TRACES = {"before": "steps", "after": "steps", "job": "halo", "traces/format-1/llama": "llama"}
PRELUDE = f"""
import subprocess, pandas, rocproxy
trace = rocproxy.load({str(STORED / "steps")!r})
def shell(script): subprocess.run(["bash", "-euxo", "pipefail", "-c", script], check=True)
"""
MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}


def pages(chosen=manual.PAGES):
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


def runnable(page):
    languages = (*SHELLS, "python")
    return [one for one in manual.blocks(page) if one.language in languages and not one.excuse]


def as_python(page, block):
    if block.language in SHELLS:
        return f"shell({os.linesep.join(block.commands)!r})"
    if block.text.startswith("def test_"):  # for the pytest command that follows it
        return f"with open('test_app.py', 'w') as file: file.write({block.text!r})"
    return f"exec(compile({block.text!r}, '{page.name}, block at line {block.line}', 'exec'))"


@pytest.fixture
def desk(page, build, tmp_path):
    """A folder with all that the manual's examples take for granted."""
    example = build(ROOT / "examples" / "round_trip.hip", "-g")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build" / "examples").mkdir(parents=True)
    (tmp_path / "build" / "examples" / "round_trip").symlink_to(example)
    name, *args = APPS.get(page.name, [None])
    command = shlex.join([str(build(name) if name else example), *args])
    (tmp_path / "app").write_text(f"#!/bin/sh\nexec {command}\n")
    (tmp_path / "app").chmod(0o755)
    for name, stored in TRACES.items():
        shutil.copytree(STORED / stored, tmp_path / name)
    return tmp_path


def shape(line):
    """Return a line without its spacing, numbers and units of time, which differ between runs."""
    return re.sub(r"\d[\d,.]*( [num]?s\b)?", "0", " ".join(line.split()))


@pages([page for page in manual.PAGES if runnable(page)])
def test_the_code_of_a_page_runs_and_prints_what_the_page_shows(page, desk):
    script = "\n".join([PRELUDE, *(as_python(page, block) for block in runnable(page))])
    variables = MPI | {"PATH": f"{ROCPROXY.parent}:{os.environ['PATH']}", "COLUMNS": "120"}
    # Under `rocproxy sim`, the commands without --sim find a GPU too.
    command = ["sim", "--sim-eager", "--", sys.executable, "-c", script]
    done = run_cli(*command, cwd=desk, env=variables, check=True, timeout=600)

    printed = f"{done.stdout}\n{done.stderr}"
    shapes = shape(printed) if page in WRAPPED else set(map(shape, printed.splitlines()))
    shown = [line for block in runnable(page) for line in block.output]
    assert [line for line in shown if shape(line) not in shapes] == [], printed


@pages(WRAPPED)
def test_a_page_quotes_the_python_example_as_it_is(page):
    source = (ROOT / "examples" / "fit.py").read_text().splitlines()
    sites = re.findall(r"(hip\w+) +(?:at )?fit\.py:(\d+)", page.read_text())
    assert sites
    assert [(api, line) for api, line in sites if api not in source[int(line) - 1]] == []
    excerpts = [block for block in manual.blocks(page) if block.excuse == "it is an excerpt"]
    assert {line for block in excerpts for line in block.text.splitlines()} <= set(source)


def commands():
    context = click.Context(main)
    return {name: main.get_command(context, name) for name in main.list_commands(context)}


def assert_is_accepted(line):
    """Hold each call of rocproxy in a line to the real command's parser."""
    code = line.partition("#")[0]
    for name, rest in re.findall(r"(?:^|[ /])rocproxy ([a-z]+)\b([^|&>]*)", code):
        command = commands()[name]
        known = {"--help", *(flag for one in command.params for flag in flags_of(one))}
        words = shlex.split(rest)
        own = words[: words.index("--")] if "--" in words else words
        assert {word for word in own if re.match(r"--?[a-z]", word)} <= known, line
        if "--" in words:
            command.make_parser(click.Context(command)).parse_args(words)


def flags_of(parameter):
    return [flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("-")]


@pages()
def test_every_command_of_a_page_is_one_that_rocproxy_accepts(page):
    blocks = [block for block in manual.blocks(page) if block.language in (*SHELLS, "yaml")]
    for line in [*manual.code_spans(page), *(one for block in blocks for one in block.commands)]:
        assert_is_accepted(line)


@pytest.mark.parametrize("line", ["rocproxy sumary", "srun rocproxy trace --times -- ./app"])
def test_a_wrong_command_is_noticed(line):
    with pytest.raises((AssertionError, KeyError)):
        assert_is_accepted(line)


def test_every_flag_is_in_the_manual():
    words = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in manual.PAGES)))
    options = [flags_of(one) for command in commands().values() for one in command.params]
    assert [flags for flags in options if flags and words.isdisjoint(flags)] == []


@pages()
def test_the_other_blocks_are_well_formed(page, tmp_path):
    for block in manual.blocks(page):
        if block.language == "python":
            compile(block.text, page.name, "exec")
        elif block.language == "toml":
            (tmp_path / "app.toml").write_text(block.text)
            read_baseline(tmp_path / "app.toml")
        elif block.language == "c":
            check = ["cc", "-fsyntax-only", "-Werror", f"-I{rocproxy.include_dir()}", "-xc", "-"]
            run_process(check, input=block.text)
        elif block.language == "":
            assert not re.search(r"^(\$ |rocproxy [a-z]+ )", block.text), "give it a language"


@pages()
def test_every_link_and_every_path_in_the_project_leads_somewhere(page):
    for link in (link for link in manual.links(page) if "://" not in link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or manual.anchors(target).count(anchor) == 1, link
    folders = "benchmarks|cli|docs|examples|hooks|rocproxy|scripts|tests"
    paths = [
        span for span in manual.code_spans(page) if re.fullmatch(f"({folders})/[\\w/.-]+", span)
    ]
    not_ours = re.compile(r"tests/(baselines/|app\.toml)|rocproxy/plugin\.h")
    assert [one for one in paths if not (ROOT / one).exists() and not not_ours.match(one)] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in manual.links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) - linked == set()
