"""`rocproxy check`: fail if a program no longer sends what its baseline says."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import click

import rocproxy
from rocproxy import gate

from ..command import exiting_with
from ..gate_runs import GateCommand, TraceSource, gate_options
from ..subset import steps_option
from ..views.gate_reports import junit_option, markdown_option, reserve_reports
from ..views.progress import showing_phases

EXAMPLES = """\b
Examples:
  rocproxy check app.toml --sim -- ./app
  rocproxy check app.toml --trace traces/nightly
"""


@click.command(cls=GateCommand, epilog=EXAMPLES)
@steps_option
@gate_options
@junit_option
@markdown_option
def check(
    file: Path,
    range_name: str | None,
    steps: str | None,
    as_json: bool,
    source: TraceSource,
    junit: Path | None,
    markdown: Path | None,
) -> None:
    """Run a program, and compare what it sends to the GPU with the baseline FILE.

    Exits with 0 if every count holds, and 1 if one changed, up or down. 2 is a mistake in the
    command line or in FILE. 3 means that it cannot judge: the program failed or its ending is
    unknown, the trace is empty or incomplete, the range never ran, FILE has no section for this
    platform, or rocproxy failed.
    """
    if len(source.recorded) > 1:
        raise click.UsageError("Give --trace once: a check judges one trace.")
    # First of all, so that no failure leaves an older report in place.
    write_reports = reserve_reports(
        junit, markdown, inputs=[file, *source.command, *source.recorded]
    )
    from rocproxy.gate.baseline import read_baseline

    from ..views.gate_view import show_verdict

    with showing_phases("Reading the baseline"):  # A mistake in it should not cost a run.
        source.follow(read_baseline(file, range_name, steps))
    verdict = _judge(file, steps, source)
    if source.command and (verdict.status == "holds" or verdict.trace is None):
        source.discard()
        verdict = replace(verdict, trace=None)
    with exiting_with(verdict.exit_code):
        try:
            if as_json:
                click.echo(json.dumps(verdict.as_dict(), indent=2))
            else:
                show_verdict(verdict)
        finally:
            write_reports(verdict)


def _judge(file: Path, steps: str | None, source: TraceSource) -> gate.Verdict:
    try:
        if source.command:
            trace = source.run("trace")
            with showing_phases("Opening the trace"):
                return gate.check(file, trace, steps=steps)
        path = source.recorded[0]
        chosen = [] if steps is None else ["--steps", steps]
        accept = shlex.join(["rocproxy", "baseline", str(file), *chosen, "--trace", str(path)])
        with showing_phases("Opening the trace"):
            return gate.check(file, source.load(path), steps=steps, accept=accept)
    except (rocproxy.LaunchError, rocproxy.TraceError, rocproxy.ProgramTimeoutError) as error:
        kept = getattr(error, "trace_path", None)
        return gate.Verdict("cannot_judge", file, kept, reasons=(str(error),))
