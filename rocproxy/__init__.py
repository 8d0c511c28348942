"""See every packet that a program sends to an AMD GPU.

>>> trace = rocproxy.run(["./app"], sim=True)  # or rocproxy.load(path)
>>> trace.packets.groupby("kernel", observed=True).size()
"""

from typing import TYPE_CHECKING

from rocproxy.errors import (
    BaselineError,
    CannotJudgeError,
    ExportError,
    LaunchError,
    ProgramHangError,
    ProgramNotFoundError,
    ProgramTimeoutError,
    RocproxyError,
    SourceError,
    TraceError,
)
from rocproxy.lazy import on_first_use

# Without `range`, which `from rocproxy import *` would put in the place of the builtin.
__all__ = [
    "BaselineError",
    "CannotJudgeError",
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
    "pause_trace",
    "recover",
    "resume",
    "resume_trace",
    "run",
    "stream",
    "summary",
    "timeline",
    "write_report",
]

_HOMES = {
    "Simulator": "runner.simulator",
    "Trace": "trace",
    "export": "formats.export.exporting",
    "findings": "analysis.findings.examine",
    "import_trace": "formats.import_.importing",
    "include_dir": "native",
    "load": "trace",
    "mark": "markers",
    "pause": "markers",
    "pause_trace": "runner.pausing",
    "range": "markers",
    "resume": "markers",
    "resume_trace": "runner.pausing",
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
    from rocproxy.formats.export.exporting import export
    from rocproxy.formats.import_.importing import import_trace
    from rocproxy.markers import mark, pause, resume
    from rocproxy.markers import range as range
    from rocproxy.native import include_dir
    from rocproxy.report import summary, timeline, write_report
    from rocproxy.runner.api import run, stream
    from rocproxy.runner.pausing import pause_trace, resume_trace
    from rocproxy.runner.simulator import Simulator
    from rocproxy.trace import Trace, load
else:
    __getattr__ = on_first_use(globals(), _HOMES)

    def __dir__() -> list[str]:
        return [*__all__, "range"]
