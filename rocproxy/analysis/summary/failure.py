"""What to try when a program has failed on the simulated GPU."""

from rocproxy.analysis.summary.killed import killed_on_hang_ns
from rocproxy.targets import HOW_TO_BUILD
from rocproxy.trace.stored import StoredTrace


def simulator_advice(trace: StoredTrace) -> str | None:
    """Return how the simulator may have made the program fail, and what to do about it."""
    failed = (launch.simulator for launch in trace.launches if launch.returncode)
    settings = next(filter(None, failed), None)
    if settings is None or "fault_at" in settings or killed_on_hang_ns(trace) is not None:
        return None
    if not settings.get("compute"):
        if _has_own_kernel(trace, "packets"):
            return "If it needs its kernels' results, add --sim-compute, which runs them."
        return None
    has_gpu = any(process["gpus"] for process in trace.rows("processes", ["gpus"]))
    if has_gpu and not _has_own_kernel(trace, "kernels"):
        return f"It loaded no kernel of its own, so it may be for another GPU. {HOW_TO_BUILD}."
    return None


def _has_own_kernel(trace: StoredTrace, table: str) -> bool:
    parts = trace.scan_arrow(table, ["origin"])
    return any("user" in part["origin"].unique().to_pylist() for part in parts)
