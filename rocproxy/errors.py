"""The exceptions that rocproxy raises. Each message names the thing, the cause and the way out."""

from pathlib import Path


class RocproxyError(Exception):
    """The base of every error that rocproxy raises on purpose."""


class TraceError(RocproxyError):
    """A trace or a spool cannot be made, read or finished."""


class SourceError(RocproxyError):
    """Another tool's output cannot be imported."""


class LaunchError(RocproxyError):
    """The program cannot be started."""


class ProgramNotFoundError(LaunchError):
    """The program, or its interpreter, does not exist."""


class ProgramTimeoutError(RocproxyError, TimeoutError):
    """The program ran past its timeout and was ended. What it sent is in `trace_path`."""

    trace_path: Path


class ProgramHangError(ProgramTimeoutError):
    """The program's queues stopped moving, and it was ended."""


class BaselineError(RocproxyError):
    """A baseline is missing, cannot be read or written, or has a mistake in it."""


class CannotJudgeError(RocproxyError):
    """A trace cannot be judged, because the program failed or the trace lacks packets."""


class ExportError(RocproxyError):
    """An export's format is unknown, or its output cannot be written."""
