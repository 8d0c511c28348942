"""Counts what plugins did to a program's packets."""

from dataclasses import dataclass

from rocproxy.trace import Trace


@dataclass(frozen=True)
class PluginUse:
    """The plugins that ran, what they changed, and a sentence for each thing that went wrong."""

    names: list[str]
    replaced: int
    injected: int
    errors: list[str]


def plugin_use(trace: Trace) -> PluginUse:
    """Count the changes in `trace`, part by part."""
    injected = sum(int((part["offset"] != 0).sum()) for part in trace.scan("changes", ["offset"]))
    return PluginUse(
        names=_distinct(trace, "plugins"),
        replaced=trace.count("changes") - injected,
        injected=injected,
        errors=plugin_errors(trace),
    )


def plugin_errors(trace: Trace) -> list[str]:
    """Return why plugins were not loaded, or had changes refused."""
    return _distinct(trace, "plugin_errors")


def _distinct(trace: Trace, column: str) -> list[str]:
    return list(dict.fromkeys(text for texts in trace.processes[column].dropna() for text in texts))
