"""Runs one benchmark program under each tracer at once, and takes samples from them in turn.

A program answers each line on its stdin with one number. Taking the samples in turn puts every
contender through the same changes in the machine's load and clock speed.
"""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import rocproxy

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))

from support.launch import ROCPROXY  # noqa: E402
from support.programs import build  # noqa: E402
from support.runtimes import RUNTIMES, Runtime  # noqa: E402


@dataclass(frozen=True)
class Contender:
    """A way to run a program on the simulated GPU."""

    flags: Sequence[str] | None = None
    """Flags for `rocproxy trace`; None runs without rocproxy's shim."""
    variables: Mapping[str, str] = field(default_factory=dict)


UNTRACED = Contender()
TRACED = Contender(flags=())


def intercept_queue() -> Contender:
    """ROCr's own intercept queue, with a handler that records nothing."""
    shim = HERE.parent / "hooks" / "shim"
    tool = build(HERE / "programs" / "intercept.cpp", "-shared", "-fPIC", f"-I{shim}")
    return Contender(variables={"HSA_TOOLS_LIB": str(tool)})


def installed_runtimes() -> list[Runtime]:
    return [runtime for runtime in RUNTIMES if runtime.installed]


def medians(
    command: Sequence[object], contenders: Mapping[str, Contender], runtime: Runtime, samples: int
) -> dict[str, float]:
    """Return each contender's median sample."""
    taken: dict[str, list[float]] = {name: [] for name in contenders}
    with ExitStack() as stack:
        running = {
            name: stack.enter_context(_started(command, contender, runtime))
            for name, contender in contenders.items()
        }
        for _ in range(samples):
            for name, process in running.items():
                assert process.stdin and process.stdout
                print(file=process.stdin, flush=True)
                taken[name].append(float(process.stdout.readline()))
    return {name: statistics.median(values) for name, values in taken.items()}


@contextmanager
def _started(
    command: Sequence[object], contender: Contender, runtime: Runtime
) -> Iterator[subprocess.Popen[str]]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "trace"
        traced = ["trace", "--sim", "--quiet", "-o", output, *(contender.flags or ())]
        launcher = ["sim"] if contender.flags is None else traced
        with subprocess.Popen(
            [str(word) for word in (ROCPROXY, *launcher, "--", *command)],
            env=runtime.environment() | dict(contender.variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield process
        if process.returncode != 0:
            raise RuntimeError(f"{command[0]} ended with status {process.returncode}")
        # A tracer that loses packets is quick for the wrong reason.
        if contender.flags is not None and not (trace := rocproxy.load(output)).complete:
            raise RuntimeError(f"the benchmark's trace is incomplete: {trace.problems}")
