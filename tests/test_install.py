"""What users install: the release that scripts/dist makes, and a build from a git URL.

These tests download the build tools and the dependencies, as an installation does.
"""

import json
import os
import re
import shutil
import sys
import tarfile
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from support.launch import run_process
from support.programs import PROGRAMS, ROOT
from support.runtimes import CACHE, RUNTIMES, SYSTEM

BUILD_SECONDS = 900
BUILD_TOOLS = ("as", "ld", "ar", "ranlib", "strip", "sh", "uname", "git")
GPU_HEADERS = ("hsa/*.h", "hip/*.h", "libdrm/*.h", "xf86drm.h", "linux/kfd_ioctl.h")
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
LIBRARIES = ("shim", "sim", "compute", "compute_avx2")
TOOLCHAIN = CACHE / "manylinux_2_28"
NEWEST_TOOLS = CACHE / "newest-tools"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# Between them: threads, fork and exit, dlsym, unwinding, code patches, and every dependency.
TESTS_OF_THE_WHEEL = (
    "cli/test_packets.py::test_json_holds_exact_bytes_and_64_bit_numbers",
    "endings/test_endings.py::test_every_ending_keeps_its_status_and_its_packets",
    "formats/test_json_stream.py",
    "plugins/test_serialize.py::test_the_summary_names_the_plugins_and_counts_their_work",
    "shim/queue/test_direct.py",
    "shim/markers/test_ranges.py"
    "::test_a_linked_library_gets_every_call_and_its_answers_are_returned",
    "shim/test_stacks.py::test_packets_and_copies_name_their_call_and_line_also_when_timed",
    "shmem/test_host_calls.py::test_awkward_functions_work_as_before_and_unsafe_ones_are_named",
    "sim/test_gpu.py::test_copies_and_fills_move_real_bytes",
    "test_stored_formats.py",
)

pytestmark = pytest.mark.timeout(BUILD_SECONDS)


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
    for tool in BUILD_TOOLS:
        (tools / tool).symlink_to(shutil.which(tool))
    for header in (path for pattern in GPU_HEADERS for path in SYSTEM.headers.glob(pattern)):
        trap = headers / header.relative_to(SYSTEM.headers)
        trap.parent.mkdir(parents=True, exist_ok=True)
        trap.write_text("#error the wheel must build without this header\n")
    return os.environ | {"PATH": str(tools), "CPLUS_INCLUDE_PATH": str(headers)}


def require(tools):
    if not tools.exists() and os.environ.get("CI") != "true":
        pytest.skip(f"{tools} is missing. Put micromamba on PATH, and run scripts/setup.")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The release's wheel, with its sdist beside it."""
    require(TOOLCHAIN)
    folder = tmp_path_factory.mktemp("dist")
    run_process([ROOT / "scripts" / "dist", folder], timeout=BUILD_SECONDS)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A new environment with the wheel, and the oldest dependencies that it allows."""
    prefix = tmp_path_factory.mktemp("installed") / "my tools"
    constraints = prefix.with_name("oldest.txt")
    constraints.write_text("\n".join(PROJECT["dependencies"]).replace(">=", "=="))
    install(prefix, "--constraint", constraints, wheel)
    return prefix


@pytest.fixture(scope="module")
def libraries(wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.parent / "unpacked")
    return {
        name: wheel.parent / "unpacked" / "rocproxy" / "lib" / f"librocproxy_{name}.so"
        for name in LIBRARIES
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


def test_one_wheel_serves_every_python_and_holds_only_the_package(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    others = {name for name in names if not re.match(r"rocproxy/|.*\.dist-info/|.*/$", name)}
    assert others == {f"rocproxy-{PROJECT['version']}.data/scripts/rocproxy"}
    assert {"rocproxy/cli/main.py", "rocproxy/py.typed"} <= set(names)
    assert "rocproxy/include/rocproxy/plugin.h" in names
    assert {"rocproxy/report/assets/main.js", "rocproxy/report/assets/page.css"} <= set(names)
    assert sum(name.endswith("/licenses/LICENSE") for name in names) == 1


def test_the_sdist_holds_the_source_the_manual_and_the_examples_alone(wheel):
    (sdist,) = wheel.parent.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        names = {name.split("/", 1)[1] for name in archive.getnames()}
    folders = ("cli", "docs", "examples", "hooks", "rocproxy")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *folders]
    sources = set(run_process(listing, cwd=ROOT).stdout.splitlines())
    assert names == sources | {"CHANGELOG.md", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_links_only_glibc(libraries, name):
    dynamic = run_process(["objdump", "--private-headers", libraries[name]]).stdout
    assert {"libc.so.6"} <= set(re.findall(r"NEEDED\s+(\S+)", dynamic)) <= GLIBC
    assert not re.search("RPATH|RUNPATH", dynamic)


def exports(library):
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", library]
    return set(run_process(command).stdout.split())


def test_the_shim_exports_only_the_tool_interface_and_what_it_interposes(libraries):
    roctx = (
        "MarkA RangePushA RangePop RangeStartA RangeStop ProfilerPause ProfilerResume GetThreadId "
        "NameOsThread NameHsaAgent NameHipDevice NameHipStream _version_major _version_minor"
    )
    tool = {"OnLoad", "OnUnload", "HSA_AMD_TOOL_PRIORITY", "__gmon_start__"}
    tool |= {"rocproxy_before_tools", "rocprofiler_register_library_api_table"}
    tool |= {f"exec{name}" for name in ("l", "le", "lp", "v", "ve", "veat", "vp", "vpe")}
    tool |= {"fexecve", "posix_spawn", "posix_spawnp", "popen", "system", "getenv"}
    tool |= {"clone", "close_range", "setns", "unshare"}
    tool |= {"_exit", "_Exit", "wait", "wait3", "wait4", "waitid", "waitpid"}
    assert exports(libraries["shim"]) == tool | {f"roctx{name}" for name in roctx.split()}


def test_the_simulator_exports_only_what_it_interposes(libraries):
    listed = re.findall(r"\b(\w+);", (ROOT / "hooks" / "sim" / "exports.map").read_text())
    assert exports(libraries["sim"]) == set(listed)


def test_installed_from_the_wheel_under_a_path_with_a_space_it_traces(installed, example):
    assert_traces_the_example(installed, example)


def test_the_wheel_traces_a_program_that_runs_on_glibc_2_28(installed, build, tmp_path):
    runtime = next(runtime for runtime in RUNTIMES if runtime.name == "6.1")
    (glibc,) = TOOLCHAIN.glob("*/sysroot/lib64")
    program, path = tmp_path / "producers", f"{glibc}:{runtime.libraries}"
    flags = ["-std=c++20", "-pthread", f"-I{runtime.headers}", "-Dgettid()=syscall(SYS_gettid)"]
    flags += ["-include", "sys/syscall.h"]
    flags += [f'-DKERNELS_PATH="{build("kernels")}"', f"-Wl,-rpath-link,{runtime.libraries}"]
    inputs = [PROGRAMS / "producers.cpp", runtime.libraries / "libhsa-runtime64.so.1", "-ldl"]
    run_process([TOOLCHAIN / "bin" / "c++", *flags, *inputs, "-o", program])

    loader = [glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", path]
    trace = [installed / "bin" / "rocproxy", "trace", "--sim", "--timing", "--stacks", "--json"]
    command = [*trace, "--", *loader, program, 4, 2000, 64]
    summary = json.loads(run_process(command, cwd=tmp_path, env=SYSTEM.environment()).stderr)
    assert (summary["complete"], summary["user_dispatches"]) == (True, 2000)


def test_the_wheel_passes_tests_of_the_shim_the_simulator_and_each_dependency(installed, tmp_path):
    # Comes after the tests that show that the wheel needs nothing but its own dependencies.
    install(installed, "hypothesis", "psutil", "pytest", "pytest-timeout", "pytest-xdist")
    command = [installed / "bin" / "pytest", f"--basetemp={tmp_path}", "-p", "no:cacheprovider"]
    tests = (f"tests/{name}" for name in TESTS_OF_THE_WHEEL)
    run_process(
        [*command, "--runtime=5.2", "--mode=plain", *tests], cwd=ROOT, timeout=BUILD_SECONDS
    )


@pytest.fixture(scope="module")
def newest_python(tmp_path_factory):
    """A new environment of the newest Python."""
    require(NEWEST_TOOLS)
    prefix = tmp_path_factory.mktemp("newest") / "tools"
    run_process([NEWEST_TOOLS / "bin" / "python", "-m", "venv", prefix])
    return prefix


# Clang's warnings do not depend on its optimiser, which takes most of a build's time.
@pytest.mark.parametrize(
    ("compiler", "options"),
    [("g++", []), ("clang++", ["--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"])],
    ids=["g++", "clang++"],
)
def test_built_from_a_git_url_by_a_new_compiler_alone_it_traces_on_the_newest_python(
    compiler, options, newest_python, source, example, tmp_path
):
    strict = "--config-settings=cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON"
    pip = newest_python / "bin" / "pip"
    variables = compiler_only_environment(tmp_path) | {"CXX": str(NEWEST_TOOLS / "bin" / compiler)}
    run_process([pip, "uninstall", "--yes", "rocproxy"])  # the other compiler's build
    command = [pip, "install", "--no-compile", strict, *options, f"git+{source.as_uri()}"]
    run_process(command, env=variables, timeout=BUILD_SECONDS)
    shutil.rmtree(newest_python.parent / "a trace", ignore_errors=True)
    assert_traces_the_example(newest_python, example)
