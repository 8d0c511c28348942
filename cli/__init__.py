"""The `rocproxy` command: one thin module per subcommand."""

import gc

# Imports make many objects and no garbage. Looking for it would take a tenth of the time that a
# traced program waits for us, before it starts and after it ends.
_USUAL_THRESHOLDS = gc.get_threshold()
gc.set_threshold(100_000)


def collect_garbage_as_usual() -> None:
    """Call this before work with DataFrames, whose cycles can hold much memory."""
    gc.set_threshold(*_USUAL_THRESHOLDS)
