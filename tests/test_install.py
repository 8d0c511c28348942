"""What users install: built from a copy of the project, and run away from it.

These tests download the build tools and the dependencies, as an installation does.
"""

import json
import os
import re
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from support.launch import run_process
from support.programs import ROOT
from support.runtimes import SYSTEM

BUILD_SECONDS = 900
COMPILER = ("c++", "g++", "as", "ld", "ar", "ranlib", "strip", "sh", "uname")
GPU_HEADERS = ("hsa/*.h", "hip/*.h", "libdrm/*.h", "xf86drm.h", "linux/kfd_ioctl.h")
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}

pytestmark = pytest.mark.timeout(BUILD_SECONDS)
shares_the_wheel = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the project's files, uncommitted changes included."""
    copy = tmp_path_factory.mktemp("source") / "a checkout"
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in run_process(listing, cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        run_process([*git, *arguments], cwd=copy)
    return copy


def compiler_only_environment(folder):
    """Return variables under which there is no CMake or make, and any GPU header is an error."""
    tools, headers = folder / "bin", folder / "include"
    tools.mkdir()
    for tool in COMPILER:
        (tools / tool).symlink_to(shutil.which(tool))
    for header in (path for pattern in GPU_HEADERS for path in SYSTEM.headers.glob(pattern)):
        trap = headers / header.relative_to(SYSTEM.headers)
        trap.parent.mkdir(parents=True, exist_ok=True)
        trap.write_text("#error the wheel must build without this header\n")
    return os.environ | {"PATH": str(tools), "CPLUS_INCLUDE_PATH": str(headers)}


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """The wheel, which `build` makes from the sdist."""
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-P", "-m", "build", "--outdir", folder, source]
    run_process(command, env=compiler_only_environment(folder), timeout=BUILD_SECONDS)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def libraries(wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.parent / "unpacked")
    return {
        name: wheel.parent / "unpacked" / "rocproxy" / "lib" / f"librocproxy_{name}.so"
        for name in ("shim", "sim")
    }


def install(prefix, *requirement):
    venv.create(prefix, symlinks=True)
    pip = [sys.executable, "-P", "-m", "pip", "--python", prefix / "bin" / "python"]
    run_process([*pip, "install", "--no-compile", *requirement], timeout=BUILD_SECONDS)


def assert_traces_the_example(prefix, program):
    def run(tool, *args):
        command = [prefix / "bin" / tool, *args]
        return run_process(command, cwd=prefix.parent, env=SYSTEM.environment()).stdout

    output = run("rocproxy", "trace", "--sim", "-o", "a trace", "--", program)
    assert output == "65536 words came back intact\n"
    report = (
        "import json, rocproxy, rocproxy.native; trace = rocproxy.load('a trace');"
        "mine = int((trace.packets['origin'] == 'user').sum());"
        "print(json.dumps([trace.complete, mine, str(rocproxy.native.library('shim'))]))"
    )
    complete, dispatches, shim = json.loads(run("python", "-c", report))
    assert (complete, dispatches) == (True, 40)
    assert Path(shim).is_relative_to(prefix)


@pytest.fixture
def example(build):
    return build(ROOT / "examples" / "round_trip.hip")


@shares_the_wheel
def test_one_wheel_serves_every_python_and_holds_only_the_package(wheel):
    assert wheel.name.endswith("-py3-none-linux_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"rocproxy"}
    assert {"rocproxy/cli/main.py", "rocproxy/py.typed"} <= set(names)
    assert "rocproxy/include/rocproxy/plugin.h" in names
    assert {"rocproxy/report/assets/main.js", "rocproxy/report/assets/page.css"} <= set(names)
    assert sum(name.endswith("/licenses/LICENSE") for name in names) == 1


@shares_the_wheel
@pytest.mark.parametrize("name", ["shim", "sim"])
def test_a_library_links_only_glibc(libraries, name):
    dynamic = run_process(["objdump", "--private-headers", libraries[name]]).stdout
    assert {"libc.so.6"} <= set(re.findall(r"NEEDED\s+(\S+)", dynamic)) <= GLIBC


def exports(library):
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", library]
    return set(run_process(command).stdout.split())


@shares_the_wheel
def test_the_shim_exports_only_the_tool_interface_and_roctx(libraries):
    roctx = (
        "MarkA RangePushA RangePop RangeStartA RangeStop ProfilerPause ProfilerResume GetThreadId "
        "NameOsThread NameHsaAgent NameHipDevice NameHipStream _version_major _version_minor"
    )
    tool = {"OnLoad", "OnUnload", "HSA_AMD_TOOL_PRIORITY"}
    assert exports(libraries["shim"]) == tool | {f"roctx{name}" for name in roctx.split()}


@shares_the_wheel
def test_the_simulator_exports_only_what_it_interposes(libraries):
    listed = re.findall(r"\b(\w+);", (ROOT / "hooks" / "sim" / "exports.map").read_text())
    assert exports(libraries["sim"]) == set(listed)


@shares_the_wheel
def test_installed_from_the_wheel_under_a_path_with_a_space_it_traces(wheel, example, tmp_path):
    install(tmp_path / "my tools", wheel)
    assert_traces_the_example(tmp_path / "my tools", example)


def test_installed_from_a_git_url_it_traces(source, example, tmp_path):
    prefix = tmp_path / "tools"
    install(prefix, "--no-deps", f"git+{source.as_uri()}")
    # The wheel's test proves the list of dependencies; borrowing ours saves a second download.
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert_traces_the_example(prefix, example)
