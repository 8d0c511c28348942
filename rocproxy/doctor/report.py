"""Runs every check, and gathers the findings."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rocproxy import native
from rocproxy.doctor import driver, host, runtimes, selftest, variables
from rocproxy.doctor.diagnosis import Diagnosis, Severity
from rocproxy.doctor.trial import run_trial
from rocproxy.errors import RocproxyError
from rocproxy.runner.environment import simulator_settings, with_simulator
from rocproxy.runner.simulator import Simulator
from rocproxy.trace.ranks import JOB_VARIABLES

CHECKS = (
    *("rocproxy", "system", "clock", "spool", "driver"),
    *("runtime", "gpus", "variables", "tools", "self-test"),
)
"""The names of the checks, in the order of a report."""

_ADVISED_SPOOL_ROOM = 4 << 30
_ROOT = Path("/")


@dataclass(frozen=True)
class Checkup:
    """All that was found. It names neither the host nor the user's home folder."""

    simulated: bool
    findings: list[Diagnosis]

    def count(self, status: Severity) -> int:
        """Return how many findings have this status."""
        return sum(finding.status == status for finding in self.findings)

    @property
    def ok(self) -> bool:
        """Whether there is no problem, which includes that the self-test ran and passed."""
        return not self.count(Severity.PROBLEM)


def examine(
    env: Mapping[str, str],
    *,
    simulator: Simulator | None = None,
    spool: Path | None = None,
    timeout: float = 60,
    on_progress: Callable[[], None] = lambda: None,
) -> Checkup:
    """Examine the machine as a program with the variables `env` would find it.

    `timeout` is how many seconds each process that loads the runtime may take.
    """
    simulated = simulator is not None or simulator_settings(env) is not None
    spool = spool or Path(tempfile.gettempdir())
    needs = [*_libraries(simulated), host.check_spool(spool, _ADVISED_SPOOL_ROOM, _ROOT)]
    findings = [host.describe_packages(), host.describe_system(_ROOT), *needs]
    findings += [host.check_clock(_ROOT), *variables.check_tools(env)]
    if simulated:
        findings.append(
            Diagnosis("driver", Severity.NOTE, "Simulated; the real one is not checked.")
        )
    else:
        findings += driver.check_driver(_ROOT)
    if any(need.status == Severity.PROBLEM for need in needs):
        findings += [*variables.check_variables(env, None), _not_run("see the problems above")]
    else:
        # Inside a job, the self-test must not pass for one rank of many.
        alone = {name: value for name, value in env.items() if name not in JOB_VARIABLES}
        alone = with_simulator(alone, simulator) if simulator else alone
        with tempfile.TemporaryDirectory(prefix="rocproxy-doctor-", dir=spool) as folder:
            for finding in _trials(alone, Path(folder).absolute(), timeout, simulated):
                findings.append(finding)
                on_progress()
    findings.sort(key=lambda finding: CHECKS.index(finding.check))
    return Checkup(simulated, [_without_home(finding, env) for finding in findings])


def _libraries(simulated: bool) -> Iterator[Diagnosis]:
    try:
        yield host.check_library(native.library("shim"))
        if simulated:
            yield host.check_library(native.library("sim"))
    except RocproxyError as error:
        yield Diagnosis("rocproxy", Severity.PROBLEM, str(error))


def _trials(
    env: Mapping[str, str], folder: Path, timeout: float, simulated: bool
) -> Iterator[Diagnosis]:
    survey = run_trial(env, folder, timeout, None)
    yield from selftest.judge_survey(survey, simulated)
    yield from runtimes.check_copies(survey.last("file"), env, _ROOT)
    yield from variables.check_variables(env, survey.last("gpu_count"))
    working = [entry["gpu"] for entry in survey.entries("gpu") if "failure" not in entry]
    if not working:
        yield _not_run("no GPU works", None if simulated else "To test without a GPU, add --sim.")
    for gpu in working:
        name = f"GPU {gpu}{' (simulated)' if simulated else ''}"
        try:
            yield from selftest.judge_scenes(run_trial(env, folder, timeout, gpu), name)
        except RocproxyError as error:
            yield Diagnosis("self-test", Severity.PROBLEM, f"{name}: {error}")


def _not_run(reason: str, fix: str | None = None) -> Diagnosis:
    return Diagnosis("self-test", Severity.PROBLEM, f"Not run: {reason}.", fix)


def _without_home(finding: Diagnosis, env: Mapping[str, str]) -> Diagnosis:
    home = env.get("HOME", "").rstrip("/")
    if not home:
        return finding
    spellings = "|".join(map(re.escape, (home, os.path.realpath(home))))
    pattern = re.compile(rf"(?<![\w/])(?:{spellings})(?![\w-])")
    output = tuple(pattern.sub("~", line) for line in finding.output)
    return replace(finding, message=pattern.sub("~", finding.message), output=output)
