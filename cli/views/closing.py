"""What `rocproxy trace` prints once the program has ended. The user is waiting for it."""

from pathlib import Path

import rocproxy
from rocproxy.analysis.summary.headline import MOST_COUNTED, headline
from rocproxy.trace.stored import StoredTrace

from .. import collect_garbage_as_usual
from . import headline_view
from .terminal import Terminal
from .trust_view import show_problems


def show_closing(path: Path, quiet: bool, as_json: bool) -> None:
    """Print the summary on standard error. pandas is loaded only for what needs it."""
    terminal, stored = Terminal(stderr=True), StoredTrace(path)
    if quiet and not as_json:
        show_problems(terminal, stored)
    elif as_json or _has_more_to_show(stored):
        from . import summary_view

        collect_garbage_as_usual()
        summary_view.show_new(rocproxy.load(path), to_json=as_json, after_a_program=True)
    else:
        headline_view.show(terminal, stored, headline(stored))


def _has_more_to_show(trace: StoredTrace) -> bool:
    """Say whether there are GPU times, call sites or PEs, in a trace that is quick to analyse."""
    has_pes = any(row["shmem_state"] for row in trace.rows("processes", ["shmem_state"]))
    has_more = trace.timed or has_pes or any(map(trace.count, ("stacks", "shmem", "peer_accesses")))
    return bool(has_more) and trace.count("packets") <= MOST_COUNTED
