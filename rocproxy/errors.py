"""The exceptions that rocproxy raises. Each message names the thing, the cause and the way out."""


class RocproxyError(Exception):
    """The base of every error that rocproxy raises on purpose."""


class TraceError(RocproxyError):
    """A trace or a spool cannot be made, read or finished."""
