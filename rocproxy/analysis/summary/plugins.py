"""Counts what plugins did to a program's packets."""

from dataclasses import dataclass

from rocproxy.trace.stored import StoredTrace


@dataclass(frozen=True)
class PluginUse:
    """The plugins that ran, what they changed, and a sentence for each thing that went wrong."""

    names: list[str]
    replaced: int
    injected: int
    errors: list[str]


def plugin_use(trace: StoredTrace) -> PluginUse:
    """Count the changes in `trace`, part by part."""
    offsets = (part["offset"].to_pylist() for part in trace.scan_arrow("changes", ["offset"]))
    injected = sum(len(some) - some.count(0) for some in offsets)
    return PluginUse(
        names=trace.notes("plugins"),
        replaced=trace.count("changes") - injected,
        injected=injected,
        errors=plugin_errors(trace),
    )


def plugin_errors(trace: StoredTrace) -> list[str]:
    """Return why plugins were not loaded, or had changes refused."""
    return trace.notes("plugin_errors")
