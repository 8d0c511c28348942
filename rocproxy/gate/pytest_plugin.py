"""The pytest plugin's options and fixtures.

pytest loads this module in every suite of an environment that has rocproxy, so the code that does
the work is imported only when a fixture is used.
"""

import os
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from rocproxy.gate.pytest_fixtures import Checker, Tracer
    from rocproxy.runner.simulator import Simulator


_STDERR = pytest.StashKey[int]()


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add --rocproxy-update, --rocproxy-sim and --rocproxy-sim-compute."""
    simulate = "Trace programs on a simulated GPU, whose kernels compute nothing."
    compute = "Trace programs on a simulated GPU, whose kernels give real results."
    group = parser.getgroup("rocproxy")
    group.addoption(
        "--rocproxy-update",
        action="store_true",
        help="Write the baselines of rocproxy_check, accepting what the programs now send.",
    )
    group.addoption("--rocproxy-sim", action="store_true", help=simulate)
    parser.addini("rocproxy_sim", simulate, type="bool", default=False)
    group.addoption("--rocproxy-sim-compute", action="store_true", help=compute)
    parser.addini("rocproxy_sim_compute", compute, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    """Keep the real stderr, so that a hang is reported at once and not after the test ends."""
    stderr = config.stash[_STDERR] = os.dup(2)
    config.add_cleanup(lambda: os.close(stderr))


def pytest_terminal_summary(
    terminalreporter: "pytest.TerminalReporter", config: pytest.Config
) -> None:
    """Say what --rocproxy-update wrote."""
    if not config.getoption("rocproxy_update"):
        return
    terminalreporter.section("rocproxy baselines")
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    sections = (section for report in reports for section in report.sections)
    written = [text for title, text in sections if title == "Captured rocproxy call"]
    terminalreporter.line("\n".join(written) or "No baseline was written.")


@pytest.fixture
def rocproxy_sim(pytestconfig: pytest.Config) -> "bool | Simulator":
    """Whether programs run on a simulated GPU. Override it to give a `rocproxy.Simulator`."""
    from rocproxy.runner.simulator import Simulator

    compute = "rocproxy_sim_compute"
    if pytestconfig.getoption(compute) or pytestconfig.getini(compute):
        return Simulator(compute=True)
    return bool(pytestconfig.getoption("rocproxy_sim") or pytestconfig.getini("rocproxy_sim"))


@pytest.fixture
def rocproxy_trace(
    rocproxy_sim: "bool | Simulator",
    tmp_path_factory: pytest.TempPathFactory,
    request: pytest.FixtureRequest,
) -> "Tracer":
    """rocproxy_trace(command, check=True, **options) traces a command and gives its Trace."""
    from rocproxy.gate.pytest_fixtures import Tracer

    return Tracer(
        rocproxy_sim, tmp_path_factory, request.node.nodeid, request.config.stash[_STDERR]
    )


@pytest.fixture
def rocproxy_check(rocproxy_trace: "Tracer", request: pytest.FixtureRequest) -> "Checker":
    """rocproxy_check(command, range=, steps=, name=, file=, **options) checks a baseline."""
    from rocproxy.gate.pytest_fixtures import Checker

    return Checker(rocproxy_trace, request.node)
