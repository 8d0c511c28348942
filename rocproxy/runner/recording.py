"""One program's run, from an empty trace folder to a finished one."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from rocproxy.capture import late
from rocproxy.capture.features import Features
from rocproxy.capture.spool import folder
from rocproxy.errors import RocproxyError, TraceError
from rocproxy.runner.children.escort import Escort
from rocproxy.runner.children.file_server import Access
from rocproxy.runner.environment import (
    own_libraries,
    preloads_rocjitsu,
    simulator_settings,
    with_launch,
    with_shim,
    with_simulator,
)
from rocproxy.runner.hangs.policy import Hang, HangPolicy
from rocproxy.runner.output import Closing, OutputFolder
from rocproxy.runner.pausing import PauseSwitch
from rocproxy.runner.program import Process
from rocproxy.runner.simulator import Simulator
from rocproxy.text import ending
from rocproxy.trace.files.escapes import record_of
from rocproxy.trace.files.store import Launch
from rocproxy.trace.ranks import find_job, rank_and_size
from rocproxy.trace.steps.request import Numbers, StepRequest

if TYPE_CHECKING:
    from rocproxy.capture.recorder import OnStored
    from rocproxy.capture.shmem.planner import Planner
    from rocproxy.runner.hangs.watch import HangWatch

MIN_SPOOL_LIMIT = 1 << 20
MAX_SPOOL_LIMIT = 1 << 40


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to record. `rocproxy.run` describes each field."""

    output: Path | None = None
    force: bool = False
    simulator: Simulator | None = None
    spool: Path | None = None
    spool_limit: int = folder.DEFAULT_SPOOL_LIMIT
    features: Features = field(default_factory=Features)
    hangs: HangPolicy = field(default_factory=HangPolicy)
    steps: StepRequest | None = None
    paused: bool = False

    def __post_init__(self) -> None:
        if not MIN_SPOOL_LIMIT <= self.spool_limit <= MAX_SPOOL_LIMIT:
            raise RocproxyError(
                f"A spool cannot be limited to {self.spool_limit:,} bytes. Choose 1 MiB to 1 TiB."
            )


class Recording:
    """Starts a program under the shim, and collects its packets on a thread until `finish`.

    `start` is given the program's environment. If anything fails up to and including that call,
    nothing is left on disk. Afterwards, no failure of ours touches the program. `when_idle` is
    called at most once, on the collector's thread, when it first has nothing to do, and must return
    at once. After `finish`, `closing` says what this launcher should tell the user.
    """

    def __init__(
        self,
        command: list[str],
        env: Mapping[str, str],
        settings: Settings,
        start: Callable[[dict[str, str]], Process],
        when_idle: Callable[[], None] | None = None,
        on_stored: "OnStored | None" = None,
    ) -> None:
        env = with_shim(with_simulator(env, settings.simulator) if settings.simulator else env)
        rank, world_size = rank_and_size(env)
        self.job = find_job(env)
        self.closing = Closing()
        emulator = {"rocjitsu": True} if preloads_rocjitsu(env) else {}
        with ExitStack() as undo:
            spool = folder.make_spool_folder(settings.spool)
            undo.callback(folder.remove_spool_folder, spool)
            self._planner = _planner(spool) if settings.features.shmem_api else None
            if self._planner:
                undo.callback(self._planner.close)
            self._launch = Launch(
                command=command,
                spool=str(spool),
                rank=rank,
                world_size=world_size,
                simulator=simulator_settings(env),
                features=settings.features.as_json() | _selection(settings) | emulator,
            )
            self._output = OutputFolder(
                settings.output, self._launch.command, settings.force, self.job
            )
            undo.callback(self._output.abandon)
            self._output.announce(self._launch)
            record = record_of(self._output.path, self._launch)
            access = Access.new(str(spool), str(record), own_libraries(env), spool.stat().st_uid)
            self._escort = Escort(access)
            undo.callback(self._escort.close)
            variables = folder.shim_variables(spool, settings.spool_limit)
            variables |= settings.features.variables() | _step_variables(settings.steps)
            variables |= _emulator_variables(spool if self._launch.computes else None)
            self.switch = PauseSwitch(
                self.path, self._output.claim.run, self._launch, settings.paused
            )
            self.program = start(with_launch(env, access.variable, variables))
            undo.pop_all()
        self._escort.start(self.program.pid)
        folder.note_program(spool, self.program.pid)
        self._hangs, self._spool_limit = settings.hangs, settings.spool_limit
        self._watch: HangWatch | None = None
        self._when_idle, self._on_stored = when_idle, on_stored
        self._ended = threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._collect, name="rocproxy", daemon=True)
        self._thread.start()

    @property
    def fatal_hang(self) -> Hang | None:
        """The hang for which the program was ended, if it was."""
        return self._watch.fatal if self._watch else None

    @property
    def path(self) -> Path:
        """The trace's folder."""
        return self._output.path

    def finish(self, on_wait: Callable[[], None] = lambda: None) -> Path:
        """Wait for the program, store the last of its packets, and return the trace's folder."""
        returncode = self.program.wait()
        self._ended.set()
        if planner := self._planner:
            self._planner = None
            planner.close()
        while self._thread.is_alive():
            on_wait()
            self._output.claim.beat()
            self._thread.join(0.1)
        self._escort.close()
        self.closing = self._output.close()
        if self._failure:
            cause = str(self._failure)
            if not isinstance(self._failure, TraceError):
                cause = f"{self._failure!r}. What was not stored stays in {self._launch.spool}."
            raise TraceError(
                f"The program ran to its end ({ending(returncode)}), but its trace is unfinished. "
                f"{cause}"
            ) from self._failure
        return self._output.path

    def _collect(self) -> None:
        try:
            self._output.commit(self._launch)
            # Only now, so that the program does not wait for numpy and pyarrow to load.
            from rocproxy.capture.collector import Collector

            collector = Collector(
                self._output.path,
                self._launch,
                on_stored=self._on_stored,
                spool_limit=self._spool_limit,
            )
            if self._hangs.after is not None:
                from rocproxy.runner.hangs.watch import HangWatch

                self._watch = HangWatch(self._hangs, self._output.path, self._launch, self.program)
            while not self._ended.is_set():
                self._output.claim.beat()
                self.switch.poll()
                if collector.poll():
                    continue
                if self._when_idle:
                    self._when_idle()
                    self._when_idle = None
                self._ended.wait(collector.pause())
            if self._watch:
                self._watch.stop()
            hang_ns = round(self.fatal_hang.seconds * 1e9) if self.fatal_hang else None
            with late.last_collection(self._output.path, self._launch):
                collector.finish(self.program.returncode, hang_ns)
        except Exception as error:
            self._failure = error
            if self._watch:
                self._watch.stop()


def _selection(settings: Settings) -> dict[str, object]:
    """Return what the launch's record says of the steps and of a paused start."""
    steps = settings.steps.as_features() if settings.steps else {}
    return {**steps, "paused": True} if settings.paused else {**steps}


def _step_variables(steps: StepRequest | None) -> dict[str, str]:
    """Return all of the shim's variables for steps, so that none is inherited from an outer run."""
    name, numbers = (steps.name, steps.numbers) if steps else ("", Numbers())
    return {
        "ROCPROXY_RANGE": name,
        "ROCPROXY_FIRST_STEP": str(numbers.first),
        "ROCPROXY_END_STEP": str(numbers.end),
    }


def _emulator_variables(spool: Path | None) -> dict[str, str]:
    """Return the variables by which the collector learns of the work and faults of kernels."""
    return {
        "ROCPROXY_SIM_KERNEL_LOG": str(spool or ""),
        "ROCPROXY_LINE_TABLES": str(int(spool is not None)),
    }


def _planner(spool: Path) -> "Planner":
    from rocproxy.capture.shmem.planner import Planner  # which few runs need

    return Planner(spool)
