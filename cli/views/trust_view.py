"""What every command says about how far to trust a trace."""

from dataclasses import asdict

from rocproxy.analysis.summary.failure import simulator_advice
from rocproxy.analysis.summary.plugins import plugin_errors, plugin_use
from rocproxy.text import plural
from rocproxy.trace.stored import StoredTrace

from .terminal import Terminal

_MOST_NOTES = 8


def trust_facts(trace: StoredTrace) -> dict[str, object]:
    """Return what JSON says about where a trace comes from, and whether it is whole."""
    origin = trace.provenance
    return {
        "simulated": trace.simulated,
        "imported": trace.imported,
        "lacks": sorted(trace.lacks),
        "import_notes": [origin.caveat, origin.lacking, *origin.notes] if origin else [],
        "complete": trace.complete,
        "problems": [asdict(problem) for problem in trace.problems],
    }


def show_problems(terminal: Terminal, trace: StoredTrace) -> None:
    """Say if the trace is imported, why it is incomplete, and what else went wrong."""
    if origin := trace.provenance:
        terminal.sentence(
            f"{origin.caveat} {origin.lacking}", label="Imported:", style="bold yellow"
        )
        for note in origin.notes[:_MOST_NOTES]:
            terminal.sentence(note, label="Note:", style="bold yellow")
        if hidden := len(origin.notes[_MOST_NOTES:]):
            terminal.sentence(f"`rocproxy summary --json` has {plural(hidden, 'more note')}.")
    for problem in trace.problems:
        terminal.sentence(problem.message, label="Incomplete:", style="bold red")
    for error in plugin_errors(trace):
        terminal.sentence(error, label="Plugin failed:", style="bold red")
    for label, note in trace.labelled_notes():
        terminal.sentence(note, label=label, style="bold yellow")


def show_plugins(terminal: Terminal, trace: StoredTrace) -> None:
    """Say what plugins changed, if there were any."""
    use = plugin_use(trace)
    if use.names:
        terminal.sentence(
            f"{', '.join(use.names)} replaced {plural(use.replaced, 'packet')} and injected "
            f"{use.injected:,}. The other counts are of what the program wrote.",
            label="Plugins:",
            style="bold yellow",
        )


def show_simulation(terminal: Terminal, trace: StoredTrace) -> None:
    """Say that the GPU was simulated, if it was."""
    if not trace.simulated:
        return
    settings = next((launch.simulator for launch in trace.launches if launch.simulator), None)
    gpus = f"{settings['gpus']} x {settings['arch']}" if settings else "AMD's rocjitsu"
    caveat = trace.simulation_caveat.capitalize()
    terminal.sentence(f"{gpus}. {caveat}", label="Simulated GPU:", style="bold yellow")
    if advice := simulator_advice(trace):
        terminal.sentence(advice, label="The program failed:", style="bold yellow")
