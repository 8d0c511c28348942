"""Where each queue stands, and why it waits. See docs/hangs.md."""

from typing import TYPE_CHECKING

from rocproxy.lazy import on_first_use

__all__ = ["packet_rates", "status"]

if TYPE_CHECKING:
    from rocproxy.analysis.status.examine import packet_rates, status
else:
    __getattr__ = on_first_use(globals(), dict.fromkeys(__all__, "examine"))
