"""--stacks reads Python's frames. Python's own view of each stack is the witness."""

import json
import re
import sys
from functools import partial
from pathlib import Path

import pytest
from support.programs import PROGRAMS
from support.pythons import installed_pythons

import rocproxy

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("5.2")]

PYTHONS = installed_pythons()
SCRIPT = PROGRAMS / "python_lines.py"
MOST_FRAMES = 256


def places(frames):
    return frames[["file", "line", "function"]].to_numpy().tolist()


@pytest.mark.parametrize("python", PYTHONS)
def test_each_launch_has_the_frames_that_python_reports(run_traced, build, tmp_path, python):
    trace = run_traced(PYTHONS[python], SCRIPT, build("kernels"), tmp_path, stacks=True).trace
    assert trace.complete
    sent = trace.packets.query("origin == 'user'").set_index("grid_x")
    stacks = dict(list(trace.stacks.groupby("stack")))
    call_sites = trace.calls.set_index("call")["site"]
    reported = json.loads((tmp_path / "stacks.json").read_text())
    assert len(reported) == len(sent) == 118
    assert set(sent["api"]) == {"hipModuleLaunchKernel"}

    by_scene = {}
    for scene, grid, expected in reported:
        packet = sent.loc[grid]
        frames = by_scene[scene] = stacks[packet["stack"]]
        found = places(frames[frames["language"] == "python"])
        if scene == "interpreter":
            del found[2:]  # what runs the source differs between versions
        assert found == expected[:MOST_FRAMES], scene
        file, line, function = next(
            place for place in expected if scene != "package" or place[0] == str(SCRIPT)
        )
        assert packet["site"] == f"{Path(file).name}:{line} in {function}", scene
        assert call_sites[packet["call"]] == packet["site"]

    callback = by_scene["callback"]
    assert callback["role"].iloc[0] == "runtime"
    names = [
        frame.function if frame.language == "python" else "ffi"
        for frame in callback.itertuples()
        if frame.language == "python" or "libffi" in frame.object
    ]
    order = re.sub("(ffi )+", "ffi ", " ".join(names))
    assert order == "ffi forward compare ffi through_native_code <module>"
    assert callback["language"].iloc[-1] == "native"
    assert set(callback.query("language == 'native'")["role"]) == {"runtime", "system"}


def launch_line():
    lines = (PROGRAMS / "python_host.hip").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if "// site: launch" in line)


def sites(trace):
    return dict(trace.packets.query("origin == 'user'")[["grid_x", "site"]].to_numpy().tolist())


EMBEDDED = """\
import ctypes, threading
host = ctypes.CDLL(None)
def forward():
    host.launch(4)
forward()
host.launch_on_a_thread(5)
threading.Thread(target=lambda: host.poll_forever(), daemon=True).start()
host.wait_for_polls()
"""


@pytest.mark.parametrize("python", PYTHONS.keys() & {"3.13"})
def test_an_embedded_python_is_read_from_its_start_to_its_end(run_traced, build, tmp_path, python):
    prefix = PYTHONS[python].parents[1]
    script = tmp_path / "app.py"
    script.write_text(EMBEDDED)
    host = build("python_host", "-gdwarf-4", "-rdynamic", "-ldl")
    trace = run_traced(
        host,
        prefix / f"lib/libpython{python}.so",
        script,
        env={"PYTHONHOME": str(prefix)},
        stacks=True,
        user_code=[script],
    ).trace
    native = f"python_host.hip:{launch_line()} in launch"
    assert sites(trace) == {1: native, 2: native, 3: native, 4: "app.py:4 in forward", 5: native}
    polls = trace.calls.query("api == 'hipStreamQuery'")
    assert polls["site"].iloc[0] == "app.py:7 in <lambda>"
    assert polls["site"].iloc[-1].endswith(" in poll_forever")


def test_an_unknown_python_gives_native_frames_and_says_so(run_cli, build):
    future = build("future_python", "-shared", "-fPIC")
    program = build("call_sites", "-gdwarf-5")
    done = run_cli("trace", "--sim", "--stacks", "--", program, env={"LD_PRELOAD": str(future)})
    assert done.returncode == 0
    assert re.search(r"hipLaunchKernel +call_sites.hip:\d+ in main", done.stderr)
    assert "Python 3.99.0a2 has a layout that this rocproxy" in " ".join(done.stderr.split())


def test_the_gate_and_diff_name_the_line_in_the_chosen_code(run_cli, build, tmp_path, runtime):
    run_cli = partial(run_cli, runtime=runtime)
    packages = tmp_path / "site-packages"
    packages.mkdir()
    source = (PROGRAMS / "ctypes_hip.py").read_text()
    (packages / "library.py").write_text(source)
    launch = 'call("hipModuleLaunchKernel", kernel, 99, 1, 1, 64, 1, 1, 0, None, arguments, None)'
    (tmp_path / "app.py").write_text(
        f"from library import *\nif sys.argv[2:]: {launch}\ncall('hipDeviceSynchronize')\n"
    )
    app = ["--", sys.executable, "app.py", build("kernels")]
    env = {"PYTHONPATH": str(packages)}
    run_cli("trace", "--sim", "--stacks", "--user-code", packages, "-o", "a", *app, env=env)
    run_cli("trace", "--sim", "--stacks", "-o", "b", *app, "more", env=env)
    inside = sites(rocproxy.load(tmp_path / "a"))
    assert {site.split(":")[0] for site in inside.values()} == {"library.py"}
    assert "app.py:2 in <module>" in run_cli("diff", "a", "b").stdout
    run_cli("baseline", "app.toml", "--trace", "a", check=True)
    assert re.search(r"app.py:\d in <module>", run_cli("check", "app.toml", "--trace", "b").stdout)
