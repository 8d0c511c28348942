"""Shows the doctor's report, as text that can be pasted into a bug report or as JSON."""

import json
from dataclasses import asdict

from rocproxy.doctor.diagnosis import Diagnosis, Severity
from rocproxy.doctor.report import CHECKS, Checkup
from rocproxy.text import plural, printable

from .terminal import Terminal, wrap

_STYLES = {Severity.WARNING: "yellow", Severity.PROBLEM: "bold red"}
_STATUS_WIDTH = max(map(len, Severity)) + 2
_INDENT = _STATUS_WIDTH + max(map(len, CHECKS)) + 2
_WIDEST = 100
_TWO_COLUMNS_FROM = 60


def as_json(report: Checkup) -> str:
    """Return the whole report as one JSON object."""
    return json.dumps({"ok": report.ok, **asdict(report)}, indent=2)


def show(report: Checkup) -> None:
    """Print each finding, and then the verdict."""
    terminal = Terminal()
    for finding in report.findings:
        _show_finding(terminal, finding)
    terminal.blank()
    if report.simulated:
        caveat = "This says nothing about real hardware."
        terminal.sentence(caveat, label="Simulated GPU:", style="bold yellow")
    problems, warnings = report.count(Severity.PROBLEM), report.count(Severity.WARNING)
    counts = f"{plural(problems, 'problem')}, {plural(warnings, 'warning')}."
    label, style = ("Passed:", "bold green") if report.ok else ("Failed:", "bold red")
    terminal.sentence(counts, label=label, style=style)


def _show_finding(terminal: Terminal, finding: Diagnosis) -> None:
    status = finding.status.upper() if finding.status == Severity.PROBLEM else finding.status
    head = f"{status:<{_STATUS_WIDTH}}{finding.check}"
    is_narrow = terminal.width < _TWO_COLUMNS_FROM
    margin = " " * (2 if is_narrow else _INDENT)
    width = min(terminal.width, _WIDEST) - len(margin)
    lines = [margin + line for line in wrap(printable(finding.message), width)]
    lines = [head, *lines] if is_narrow else [head + lines[0][len(head) :], *lines[1:]]
    terminal.lines(lines, _STYLES.get(finding.status, ""))
    details = [f"| {line}" for line in finding.output]
    if finding.fix:
        details += wrap(printable(f"Fix: {finding.fix}"), width)
    if details:
        terminal.lines(margin + line for line in details)
