"""However a ROCTx library is reached, each call is recorded once and reaches that library once."""

import shutil
import subprocess

import pytest
from support.launch import run_process
from support.programs import PROGRAMS
from support.sanitizers import fixed_addresses

import rocproxy

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]
STEP = [("step", False), ("inner", False)]


@pytest.fixture(scope="module")
def make_library(build, tmp_path_factory):
    def make(soname, *flags):
        built = build(
            "logging_roctx",
            "-shared",
            "-fPIC",
            f'-DLABEL="{soname}"',
            f"-Wl,-soname,{soname}",
            *flags,
        )
        return shutil.copy(built, tmp_path_factory.mktemp("roctx") / soname)

    return make


@pytest.fixture(scope="module")
def old(make_library):
    return make_library("libroctx64.so.4", f"-Wl,--version-script={PROGRAMS / 'own_roctx.map'}")


@pytest.fixture(scope="module")
def sdk(make_library):
    return make_library("librocprofiler-sdk-roctx.so.1")


@pytest.fixture
def plugin_for(build):
    return lambda library: build(
        "roctx_plugin", "-shared", "-fPIC", library, f"-Wl,-rpath,{library.parent}"
    )


@pytest.fixture
def ranges_of(run_sim, run_traced):
    """Return the ranges of a run whose output, and so whose libraries' calls, are as untraced."""

    def run(*command, **options):
        traced, untraced = run_traced(*command, **options), run_sim(*command, **options)
        assert untraced.stderr != ""
        assert (traced.stdout, traced.stderr) == (untraced.stdout, untraced.stderr)
        assert traced.trace.complete
        return names_and_open(traced)

    return run


def names_and_open(run):
    return list(run.trace.ranges[["name", "open"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("modes", ["NOW LOCAL", "LAZY GLOBAL", "NOW DEEPBIND"])
def test_calls_through_a_handle_are_recorded(ranges_of, old, modes):
    assert ranges_of("roctx_ways", "by_handle", old, modes) == STEP


def test_a_wheels_renamed_copy_is_recorded(ranges_of, old, tmp_path):
    renamed = shutil.copy(old, tmp_path / "libroctx64-1a2b3c4d.so.4")
    subprocess.run(["patchelf", "--set-soname", renamed.name, renamed], check=True)
    assert ranges_of("roctx_ways", "by_handle", renamed, "NOW") == STEP


def test_a_library_of_an_older_linker_is_recorded(ranges_of, make_library):
    library = make_library("libold.so", "-Wl,--hash-style=sysv,-z,noseparate-code")
    assert ranges_of("roctx_ways", "by_handle", library, "NOW") == STEP


def test_a_preloaded_library_is_recorded(ranges_of, sdk):
    assert ranges_of("roctx_ways", "by_name", env={"LD_PRELOAD": str(sdk)}) == STEP


@pytest.mark.parametrize("modes", ["NOW", "LAZY", "NOW DEEPBIND", "LAZY DEEPBIND"])
def test_two_plugins_each_reach_their_own_library(ranges_of, plugin_for, old, sdk, modes):
    ranges = ranges_of("roctx_ways", "plugins", modes, plugin_for(old), plugin_for(sdk))
    names = ["loaded", "loaded", "plugin 0", "inner", "plugin 1", "inner"]
    assert ranges == [(name, False) for name in names]


@pytest.mark.parametrize("modes", ["NOW", "LAZY"])
def test_a_preloaded_library_still_overrides_a_linked_one(ranges_of, plugin_for, old, sdk, modes):
    ranges = ranges_of(
        "roctx_ways", "plugins", modes, plugin_for(old), env={"LD_PRELOAD": str(sdk)}
    )
    assert ranges == [("loaded", False), ("plugin 0", False), ("inner", False)]


def test_a_constructor_that_runs_before_the_shims_is_recorded(
    ranges_of, build, plugin_for, old, sdk
):
    program = build("roctx_by_handle", "-Wl,--no-as-needed", plugin_for(old))
    ranges = ranges_of(program, old, env={"LD_PRELOAD": str(sdk)})
    assert ranges == [("loaded", False), ("step", False)]


def test_a_call_that_a_tool_passes_on_is_recorded_once(ranges_of, build, old):
    tool = build("roctx_tool", "-shared", "-fPIC")
    assert ranges_of("roctx_ways", "by_name", env={"LD_PRELOAD": f"{tool} {old}"}) == STEP


def test_equal_handles_of_two_libraries_are_kept_apart(ranges_of, old, sdk):
    ranges = ranges_of("roctx_ways", "same_handles", old, sdk)
    assert ranges == [("left open", True), ("stopped", False)]


@pytest.mark.parametrize("modes", ["NOW LOCAL", "NOW GLOBAL"])
def test_a_library_that_is_loaded_after_the_first_call_gets_the_later_ones(run_traced, old, modes):
    run = run_traced("roctx_ways", "loaded_late", old, modes)
    calls = [line.removeprefix(f"{old.name} ") for line in run.stderr.splitlines()]
    assert calls == ["mark after", "start left open", "mark closed"]
    names = ["before", "early", "after", "left open", "closed"]
    assert names_and_open(run) == [(name, name == "left open") for name in names]


def test_libraries_can_be_unloaded_and_loaded_again(ranges_of, old, sdk):
    ranges = ranges_of("roctx_ways", "reloaded", old, sdk)
    assert ranges == [(f"turn {turn}", False) for turn in range(40)]


def test_a_pause_through_a_handle_stops_recording(run_traced, sdk):
    run = run_traced("roctx_ways", "paused", sdk)
    assert run.stdout == "11\n12\n"
    assert names_and_open(run) == [("seen", False)]


@pytest.mark.parametrize("flag", ["-O0", "-fsanitize=address", "-fsanitize=thread", "-pg"])
def test_look_ups_and_their_errors_are_as_untraced(run_cli, build, old, flag, tmp_path):
    command = [*fixed_addresses(), build("roctx_by_handle", flag, "-rdynamic"), old]
    traced = run_cli("trace", "-q", "-o", "run", "--", *command, check=True)
    assert (tmp_path / "gmon.out").exists() == (flag == "-pg")
    assert traced.stdout == run_process(command, cwd=tmp_path).stdout
    assert "undefined symbol: roctxNameOsThread" in traced.stdout
    assert rocproxy.load(tmp_path / "run").ranges["name"].tolist() == ["step"]


def test_one_library_too_many_works_and_is_reported(run_traced, old, tmp_path):
    copies = [shutil.copy(old, tmp_path / f"{number}.so") for number in range(17)]
    run = run_traced("roctx_ways", "all_at_once", *copies)
    assert (len(run.stderr.splitlines()), len(run.trace.ranges)) == (17, 16)
    (problem,) = run.trace.problems
    assert "could not attach to a ROCTx library" in problem.message


def test_a_library_without_start_up_code_is_reported(run_traced, make_library):
    run = run_traced("roctx_ways", "by_handle", make_library("libbare.so", "-nostartfiles"), "NOW")
    assert run.stdout == "100\n1 100\n"
    (problem,) = run.trace.problems
    assert "could not attach to a ROCTx library" in problem.message
