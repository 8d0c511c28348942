"""`rocproxy trace`: run a program and record its packets."""

import shlex
import threading
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import click

from rocproxy.capture.features import Features
from rocproxy.runner.environment import inherited_environment
from rocproxy.runner.hangs.policy import Hang, HangPolicy, Idle
from rocproxy.runner.recording import Recording, Settings
from rocproxy.runner.signals import SignalRelay, end_like
from rocproxy.runner.simulator import Simulator
from rocproxy.text import printable
from rocproxy.trace.missing_ranks import lacking
from rocproxy.trace.ranks import find_job
from rocproxy.trace.steps.request import StepRequest

from ..command import ProgramCommand
from ..feature_options import feature_options
from ..options import FOLDER, optional_simulator, program_argument, size
from ..subset import range_option, steps_option
from ..views.progress import finish_with_progress

KILLED_ON_HANG = 124  # as timeout(1) has it

EXAMPLES = """\b
Examples:
  rocproxy trace -- ./app --size 1024
  rocproxy trace -o before -- python train.py
  rocproxy trace --sim --sim-arch gfx942 -- ./app
  rocproxy trace --range step --steps 40:50 -- ./app
  mpirun -np 4 rocproxy trace -o run -- ./app

The exit status is the program's own, or 124 after --kill-on-hang, 125 if rocproxy failed, 126 if
the program cannot be run, and 127 if it was not found.
"""


@click.command(cls=ProgramCommand, epilog=EXAMPLES)
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    metavar="DIR",
    help="The trace's folder.  [default: traces/PROGRAM-DATE-TIME]",
)
@click.option("--force", is_flag=True, help="Replace a trace that is already there.")
@click.option(
    "-q", "--quiet", is_flag=True, help="No summary; only say if the trace is incomplete."
)
@click.option("--json", "as_json", is_flag=True, help="Write the summary as JSON, still on stderr.")
@feature_options
@range_option
@steps_option
@click.option("--paused", is_flag=True, help="Record nothing until `rocproxy resume`.")
@click.option(
    "--hang-after",
    type=float,
    metavar="SECONDS",
    help="Print the status once a queue, or the whole program, stands still for this long.",
)
@click.option("--kill-on-hang", is_flag=True, help="Then end the program, and exit with 124.")
@optional_simulator("Use a simulated GPU, whose kernels compute only with --sim-compute.")
@click.option(
    "--spool",
    type=FOLDER,
    metavar="DIR",
    help="A local folder where packets wait to be stored.  [default: $TMPDIR]",
)
@click.option(
    "--spool-limit",
    type=size,
    metavar="SIZE",
    default=Settings.spool_limit,
    help="How much may wait there for each process.  [default: as the disk allows]",
)
@program_argument()
def trace(
    output: Path | None,
    force: bool,
    quiet: bool,
    as_json: bool,
    features: Features,
    range_name: str | None,
    steps: str | None,
    paused: bool,
    hang_after: float | None,
    kill_on_hang: bool,
    simulator: Simulator | None,
    spool: Path | None,
    spool_limit: int,
    command: tuple[str, ...],
) -> None:
    """Run a program and record every packet that it sends to the GPU."""
    report = partial(_report_hang, as_json=as_json)
    settings = Settings(
        output=output,
        force=force,
        simulator=simulator,
        spool=spool,
        spool_limit=spool_limit,
        features=features,
        steps=StepRequest.to_record(range_name, steps),
        paused=paused,
        hangs=HangPolicy(hang_after, kill_on_hang, report, report),
    )
    env = inherited_environment()
    # What the summary needs is loaded while the program runs. In a job, few ranks will print it.
    is_detailed = as_json or (not quiet and (features.timing or features.stacks))
    needed = "summary_view" if is_detailed and find_job(env) is None else "closing"
    loader = threading.Thread(
        target=import_module, args=[f"..views.{needed}", __package__], daemon=True
    )
    with closing(SignalRelay()) as relay:
        launch = partial(relay.start, command)
        recording = Recording([*command], env, settings, launch, loader.start)
        returncode = relay.wait(recording.program)
    path = finish_with_progress(recording)
    if loader.is_alive():
        loader.join()
    # A closed stderr must not change the status.
    with suppress(OSError):
        if recording.closing.summary:
            from ..views.closing import show_closing

            show_closing(path, quiet, as_json)
        elif recording.closing.joined and recording.job:
            _remark(path, lacking(recording.closing.joined, recording.job.size or 0))
    end_like(KILLED_ON_HANG if recording.fatal_hang else returncode)


def _report_hang(hang: Hang | Idle, as_json: bool) -> None:
    from ..views.status_view import show_hang

    show_hang(hang, as_json)


def _remark(path: Path, lack: str) -> None:
    """Say which ranks are absent. They may be untraced, or only slow to start."""
    text = (
        f"rocproxy: So far the trace lacks {lack}. If they are traced too, the last to end prints "
        f"the summary. Otherwise see `rocproxy summary {shlex.quote(str(path))}`."
    )
    click.echo(printable(text), err=True)
