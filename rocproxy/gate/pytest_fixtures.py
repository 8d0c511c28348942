"""What the pytest plugin's fixtures give to a test."""

import os
import re
import shlex
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any, NoReturn

import pytest

from rocproxy import gate
from rocproxy.analysis.counts import COUNTED_TABLES
from rocproxy.analysis.summary.failure import simulator_advice
from rocproxy.errors import RocproxyError
from rocproxy.gate.judge import open_baseline
from rocproxy.runner.api import PathLike, run
from rocproxy.runner.hangs.policy import Hang, Idle, patience, report_text
from rocproxy.runner.simulator import Simulator
from rocproxy.text import ending, printable
from rocproxy.trace import Trace
from rocproxy.trace.problems import SPARE_WHOLE_STEPS
from rocproxy.trace.steps.absent import ranges_that_ran
from rocproxy.trace.steps.request import StepsLike

_RUNS_TO_UPDATE = 3
_LONGEST_STEM = 100


class Tracer:
    """Traces commands into pytest's temporary folder."""

    def __init__(
        self, sim: bool | Simulator, folders: pytest.TempPathFactory, test: str, stderr: int
    ) -> None:
        self.sim = sim
        self._folders, self._test, self._stderr = folders, test, stderr

    def __call__(self, command: Sequence[PathLike], *, check: bool = True, **options: Any) -> Trace:
        """Trace a command. `options` are those of `rocproxy.run`.

        With `check`, the test fails if the program does, or if the trace is incomplete or empty:
        an assertion such as "at most 5 copies" would hold for the wrong reason.
        """
        folder = self._folders.mktemp("rocproxy") / "trace"
        defaults: dict[str, Any] = {"sim": self.sim, "output": folder}
        defaults["on_hang"] = defaults["on_idle"] = self._report_stall
        if not options.get("kill_on_hang"):  # A test that kills on a hang must choose the time.
            defaults["hang_after"] = patience(options.get("timeout"))
        with _errors_as_failures():
            trace = run(command, **defaults | options)
            if check:
                _require_sound(trace, SPARE_WHOLE_STEPS if _has_all_its_steps(trace) else ())
        return trace

    def _report_stall(self, event: Hang | Idle) -> None:
        with open(self._stderr, "w", errors="backslashreplace", closefd=False) as stderr:
            stderr.write(f"\nrocproxy, in {printable(self._test)}: {report_text(event)}\n")


class Checker:
    """Checks commands against the baselines of one test."""

    def __init__(self, tracer: Tracer, test: pytest.Item) -> None:
        self._tracer, self._test = tracer, test
        self._names: set[str | None] = set()

    def __call__(
        self,
        command: Sequence[PathLike],
        *,
        range: str | None = None,
        steps: "StepsLike | None" = None,
        name: str | None = None,
        file: PathLike | None = None,
        **options: Any,
    ) -> Trace:
        """Fail the test unless the command sends what its baseline says, and return the trace.

        Args:
            command: The program and its arguments.
            range: The ROCTx range to count in.
            steps: Only these of its steps, such as "40:50".
            name: Tells apart the baselines of one test.
            file: A baseline of your own choosing, relative to the test's folder.
            options: Those of `rocproxy.run`.
        """
        path = self._own_baseline(name) if file is None else self._test.path.parent / file
        updating = self._test.config.getoption("rocproxy_update")
        if not updating and not path.exists():
            _fail(f"There is no baseline {path}. To record it:", f"  {self._accept()}")
        with _errors_as_failures():
            options["sim"] = _repeatable(options.get("sim", self._tracer.sim))
            if simulator := options["sim"]:
                recorded = open_baseline(path, range, steps).computing_on(simulator.arch)
                options["sim"] = simulator.with_defaults(recorded)
            options.setdefault("stacks", True)
            if updating:
                trace = self._update(path, command, range, steps, options)
            else:
                trace = self._tracer(command, check=False, **options)
            # Check after an update too, because an update does not raise a ceiling.
            verdict = gate.check(path, trace, range=range, steps=steps, accept=self._accept())
            if verdict.status != "holds":
                _fail(*_with_our_options(verdict.text()).splitlines())
        return trace

    def _update(
        self,
        path: Path,
        command: Sequence[PathLike],
        scope: str | None,
        steps: "StepsLike | None",
        options: dict[str, Any],
    ) -> Trace:
        traces = []
        for _ in range(_RUNS_TO_UPDATE):
            traces.append(self._tracer(command, check=False, **options))
            # Whether a pause leaves enough to judge is for the gate to say.
            _require_sound(traces[-1], SPARE_WHOLE_STEPS)
        path.parent.mkdir(parents=True, exist_ok=True)
        update = gate.update(path, traces, range=scope, steps=steps)
        lines = [
            f"{'Recorded' if update.new else 'Updated'} {path} for {update.stack}",
            *(f"  {change.text()}" for change in update.changes),
            *(f"  Moved between runs: {moved.name} {moved.counts}" for moved in update.moved),
            *(f"  Note: {note}" for note in update.notes),
        ]
        # A report section reaches the final summary even from one of xdist's workers.
        self._test.add_report_section("call", "rocproxy", "\n".join(map(printable, lines)))
        return traces[-1]

    def _own_baseline(self, name: str | None) -> Path:
        if name in self._names:
            _fail("Two checks of this test would share one baseline. Give each its own name=.")
        self._names.add(name)
        test = self._test.nodeid.partition("::")[2].replace("::", ".")
        stem = _file_stem(test if name is None else f"{test}.{name}")
        return self._test.path.parent / "baselines" / self._test.path.stem / f"{stem}.toml"

    def _accept(self) -> str:
        config = self._test.config
        sim = [
            flag for flag in ("--rocproxy-sim", "--rocproxy-sim-compute") if config.getoption(flag)
        ]
        module = os.path.relpath(self._test.path, config.invocation_params.dir)
        test = f"{module}::{self._test.nodeid.partition('::')[2]}"
        return shlex.join(["pytest", *sim, "--rocproxy-update", test])


def _file_stem(test: str) -> str:
    """Return a name that every file system takes, and that no other test gets."""
    stem = re.sub(r"[^\w.\[\]-]", "_", test, flags=re.ASCII)[:_LONGEST_STEM]
    return stem if stem == test else f"{stem}-{sha256(os.fsencode(test)).hexdigest()[:8]}"


def _repeatable(sim: bool | Simulator) -> bool | Simulator:
    """Make a simulator eager, as the gate's commands do, so that its barriers can be gated."""
    simulator = Simulator() if sim is True else sim
    return replace(simulator, eager=True) if simulator and simulator.harsh is None else sim


def _has_all_its_steps(trace: Trace) -> bool:
    """Say whether the recording was limited to some steps, and has each of them whole."""
    if (wanted := trace.recorded_steps) is None:
        return False
    chosen = trace.steps_of(wanted.name).among(wanted.numbers)
    ran = ranges_that_ran(trace.rows("processes", ["range_counts"])).get(wanted.name, 0)
    whole, expected = chosen.only_whole(), min(ran, wanted.numbers.end) - wanted.numbers.first
    return len(whole) == len(chosen) and len(whole.numbers()) >= expected


def _require_sound(trace: Trace, spared: Container[str]) -> None:
    if faults := list(_faults(trace, spared)):
        _fail(*faults, f"The trace is in {trace.path}")


def _faults(trace: Trace, spared: Container[str]) -> Iterator[str]:
    if trace.returncode:
        yield f"The program failed, with {ending(trace.returncode)}."
        if advice := simulator_advice(trace):
            yield _with_our_options(advice)
    yield from (
        f"The trace is incomplete: {one}" for one in trace.problems if one.cause not in spared
    )
    if not any(trace.count(table) for table in COUNTED_TABLES):
        yield "The program sent nothing to a GPU."
        if not trace.simulated:
            yield "On a machine with no GPU, add --rocproxy-sim."


def _with_our_options(verdict: str) -> str:
    """Replace the flags of `rocproxy check`, which pytest does not take."""
    verdict = verdict.replace("add --sim.", "add --rocproxy-sim.")
    verdict = verdict.replace("add --sim-compute", "add --rocproxy-sim-compute")
    return verdict.replace("with --stacks ", "with stacks=True ")


@contextmanager
def _errors_as_failures() -> Iterator[None]:
    try:
        yield
    except RocproxyError as error:
        _fail(*str(error).splitlines())


def _fail(*lines: str) -> NoReturn:
    raise pytest.fail.Exception("\n".join(map(printable, lines)), pytrace=False) from None
