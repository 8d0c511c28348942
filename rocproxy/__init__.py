"""See every packet that a program sends to an AMD GPU.

>>> trace = rocproxy.run(["./app"], sim=True)  # or rocproxy.load(path)
>>> trace.packets.groupby("kernel", observed=True).size()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rocproxy.errors import (
    ExportError,
    LaunchError,
    ProgramHangError,
    ProgramNotFoundError,
    ProgramTimeoutError,
    RocproxyError,
    SourceError,
    TraceError,
)

__all__ = [
    "ExportError",
    "LaunchError",
    "ProgramHangError",
    "ProgramNotFoundError",
    "ProgramTimeoutError",
    "RocproxyError",
    "Simulator",
    "SourceError",
    "Trace",
    "TraceError",
    "export",
    "findings",
    "import_trace",
    "include_dir",
    "load",
    "mark",
    "pause",
    "range",
    "recover",
    "resume",
    "run",
    "stream",
    "summary",
    "timeline",
    "write_report",
]

# Imported on first use, because pandas takes longer to load than many programs take to run.
_HOMES = {
    "Simulator": "runner.simulator",
    "Trace": "trace",
    "export": "formats.exporting",
    "findings": "analysis.findings.examine",
    "import_trace": "formats.importing",
    "include_dir": "native",
    "load": "trace",
    "mark": "markers",
    "pause": "markers",
    "range": "markers",
    "resume": "markers",
    "recover": "capture.recovery",
    "run": "runner.api",
    "stream": "runner.api",
    "summary": "report",
    "timeline": "report",
    "write_report": "report",
}

if TYPE_CHECKING:
    from rocproxy.analysis.findings.examine import findings
    from rocproxy.capture.recovery import recover
    from rocproxy.formats.exporting import export
    from rocproxy.formats.importing import import_trace
    from rocproxy.markers import mark, pause, range, resume
    from rocproxy.native import include_dir
    from rocproxy.report import summary, timeline, write_report
    from rocproxy.runner.api import run, stream
    from rocproxy.runner.simulator import Simulator
    from rocproxy.trace import Trace, load
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # Kept, because programs ask for `range` in their inner loops.
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
