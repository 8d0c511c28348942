"""Fixtures that run programs on the real ROCm runtimes. docs/development.md describes them."""

import os
from functools import partial

import pytest

from rocproxy.runner.simulator import Simulator

pytest.register_assert_rewrite("support")

from support import launch, matrix, programs  # noqa: E402
from support.matrix import MODES  # noqa: E402
from support.runtimes import NEWEST, RUNTIMES  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--runtime",
        action="append",
        choices=[runtime.name for runtime in RUNTIMES],
        help="test on this ROCm version only (may be repeated)",
    )
    parser.addoption("--mode", choices=MODES, help="test in this mode of the simulator only")
    parser.addoption("--full-matrix", action="store_true", help="test each version in each mode")
    parser.addoption("--harsh-seed", type=int, default=1, help="the seed of the harsh mode")


def pytest_configure(config):
    config.addinivalue_line("markers", "runtimes(*names): run on these ROCm versions only")
    config.addinivalue_line("markers", "every_runtime: run on ROCm 6.1 too")
    config.addinivalue_line("markers", "mode(name): run in this mode of the simulator only")
    config.addinivalue_line("markers", "newest_only(reason): run under scripts/test-newest only")
    if missing_runtimes(config) and (os.environ.get("CI") == "true" or config.option.runtime):
        raise pytest.UsageError(missing_message(config))


def pytest_terminal_summary(terminalreporter, config):
    if missing_runtimes(config):
        terminalreporter.line(f"Not tested: {missing_message(config)}", yellow=True)
    if not wants_full_matrix(config):
        terminalreporter.line("--full-matrix runs every ROCm version in both simulator modes.")
    if not NEWEST:
        terminalreporter.line("Tests marked newest_only run under scripts/test-newest alone.")


def pytest_generate_tests(metafunc):
    if "runtime" in metafunc.fixturenames:
        runtimes = [runtime for runtime in wanted_runtimes(metafunc.config) if runtime.installed]
        if marker := metafunc.definition.get_closest_marker("runtimes"):
            assert set(marker.args) <= {runtime.name for runtime in RUNTIMES}
            runtimes = [runtime for runtime in runtimes if runtime.name in marker.args]
        if metafunc.definition.get_closest_marker("newest_only"):
            runtimes = [runtime for runtime in runtimes if runtime in NEWEST]
        ids = [f"rocm{runtime.name}" for runtime in runtimes]
        metafunc.parametrize("runtime", runtimes, ids=ids, scope="session")
    if "simulator" in metafunc.fixturenames:
        modes = [mode for mode in MODES if metafunc.config.option.mode in (None, mode)]
        if marker := metafunc.definition.get_closest_marker("mode"):
            assert marker.args[0] in MODES
            modes = [mode for mode in modes if mode == marker.args[0]]
        metafunc.parametrize("simulator", modes, indirect=True, scope="session")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    deselect(config, items, [item for item in items if matrix.is_impossible(item)])
    if not wants_full_matrix(config):
        deselect(config, items, matrix.redundant(items))
    # One worker runs a whole file, so that the runs which its tests share are made once.
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


def deselect(config, items, left_out):
    config.hook.pytest_deselected(items=left_out)
    unwanted = set(left_out)
    items[:] = [item for item in items if item not in unwanted]


def wants_full_matrix(config):
    """Whoever names a version or a mode gets every case of it."""
    return config.option.full_matrix or config.option.runtime or config.option.mode


def wanted_runtimes(config):
    names = config.option.runtime
    return [runtime for runtime in RUNTIMES if not names or runtime.name in names]


def missing_runtimes(config):
    return [runtime.name for runtime in wanted_runtimes(config) if not runtime.installed]


def missing_message(config):
    names = ", ".join(missing_runtimes(config))
    return f"ROCm {names} not installed. Put micromamba on PATH and run scripts/setup."


@pytest.fixture(scope="session")
def simulator(request):
    """The settings that every run starts from, once for each mode."""
    return Simulator(harsh=request.config.option.harsh_seed if request.param == "harsh" else None)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    """For tests that let a trace land under its default name."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_terminal_size(monkeypatch):
    """Parallel workers get COLUMNS, which would wrap what commands print in this process."""
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture(scope="session")
def machine(runtime, simulator, tmp_path_factory):
    return launch.Machine(runtime, simulator, tmp_path_factory.mktemp(f"rocm{runtime.name}-"))


@pytest.fixture(scope="session")
def build():
    """build(name, *flags, arch=) -> the path of a compiled program from tests/programs."""
    return programs.build


@pytest.fixture(scope="session")
def run_sim(machine):
    """run_sim(program, *args, ...) -> Run: on the simulator alone, once for each runtime."""
    return machine.run


@pytest.fixture(scope="session")
def run_traced(machine):
    """run_traced(program, *args, ...) -> TracedRun: traced, once for each runtime."""
    return machine.trace


@pytest.fixture(scope="session")
def halo(tmp_path_factory):
    """The halo exchange of examples/shmem_standin, built by its own Makefile."""
    folder = tmp_path_factory.mktemp("halo")
    launch.run_process(["make", "-C", programs.ROOT / "examples/shmem_standin", f"OUT={folder}"])
    return folder / "halo"


@pytest.fixture
def run_cli(tmp_path):
    """run_cli(*args, env=, runtime=, cwd=, input=) -> CompletedProcess, run in tmp_path."""
    return partial(launch.run_cli, cwd=tmp_path)
