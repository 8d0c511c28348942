"""The platform: what a program's counts depend on, besides the program itself.

It must be equal on machines that are set up alike, so it holds no host name or path.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from rocproxy.text import size
from rocproxy.trace import Trace
from rocproxy.trace.variables import mask_variable

UNKNOWN = "unknown"
MODES = ("eager", "free-running", "off")
COMPUTING = ("compute", "cus", "memory")

# Variables that change which packets HIP or the runtime sends. Those for logs and paths do not.
SWITCHES = (
    *("AMD_DIRECT_DISPATCH=", "AMD_OPT_FLUSH=", "AMD_SERIALIZE_", "DEBUG_CLR_", "DEBUG_HIP_"),
    *("GPU_BLIT_ENGINE_TYPE=", "GPU_FORCE_BLIT_COPY_SIZE=", "GPU_MAX_HW_QUEUES=", "GPU_PINNED_"),
    *("GPU_STAGING_BUFFER_SIZE=", "HIP_FORCE_DEV_KERNARG=", "HIP_HOST_COHERENT="),
    *("HIP_LAUNCH_BLOCKING=", "HSA_ENABLE_SDMA=", "HSA_KERNARG_POOL_SIZE=", "HSA_XNACK="),
    *("ROC_AQL_QUEUE_SIZE=", "ROC_CPU_WAIT_FOR_SIGNAL=", "ROC_SKIP_", "ROC_SYSTEM_SCOPE_SIGNAL="),
)
_SET_BY_ROCPROXY = ("DEBUG_CLR_DIRECT_DOORBELL=", "DEBUG_CLR_AQL_DEV_QUEUE=")


@dataclass(frozen=True)
class Platform:
    """A runtime, a GPU, a mode of the simulator and HIP's switches."""

    runtime: str
    gpu: str
    simulator: str
    switches: tuple[str, ...]
    source: str = ""  # the tool that an imported trace came from
    compute: bool = False
    # With `compute`, the size of a GPU if it is not the default. Libraries choose kernels by it.
    cus: int | None = None
    memory: int | None = None

    @property
    def computing(self) -> dict[str, int]:
        """The simulator's settings by which kernels compute. It is empty if they do not."""
        return {name: value for name in COMPUTING if (value := getattr(self, name))}

    def __str__(self) -> str:
        if self.source:
            return f"imported from {self.source}, GPU {self.gpu}"
        modes = [self.simulator, *(["computing"] if self.compute else [])]
        modes += [f"{self.cus} compute units"] if self.cus else []
        modes += [size(self.memory)] if self.memory else []
        gpu = self.gpu if self.simulator == "off" else f"simulated {self.gpu} ({', '.join(modes)})"
        return ", ".join([f"HSA runtime {self.runtime}", gpu, *self.switches])

    @property
    def label(self) -> str:
        """A name for its section, which needs no quotes in TOML."""
        mode = [] if self.simulator == "off" else [self.simulator]
        mode += ["compute"] if self.compute else []
        names = [self.source, self.gpu] if self.source else [self.gpu, "hsa", self.runtime, *mode]
        words = "-".join(names)
        return "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in words)


def platform_of(trace: Trace) -> Platform:
    """Return the platform of the processes that had a queue, or else of those that copied."""
    gpu = "+".join(sorted(set(trace.queues["agent"].dropna())))
    if trace.imported:
        return Platform(UNKNOWN, gpu or UNKNOWN, "off", (), trace.imported)
    processes = trace.processes[trace.processes["queues"] > 0]
    if processes.empty:
        processes = trace.processes[trace.processes["copies"] > 0]
        gpu = "+".join(
            sorted({name for names in processes["gpu_names"] for name in names.split(", ")})
        )
    runtimes = processes["runtime_version"].astype(object).fillna(UNKNOWN)
    simulators = [launch.simulator for launch in trace.launches if launch.simulator is not None]
    is_eager = bool(simulators) and all(simulator.get("eager") for simulator in simulators)
    sizes = simulators[0] if trace.computed else {}
    switches = {
        variable
        for variables in processes["variables"]
        for variable in variables
        if variable.startswith(SWITCHES) and not variable.startswith(_SET_BY_ROCPROXY)
    }
    return Platform(
        runtime="+".join(sorted(set(runtimes))),
        gpu=gpu,
        simulator="off" if not trace.simulated else "eager" if is_eager else "free-running",
        switches=known_switches(switches),
        compute=trace.computed,
        cus=sizes.get("cus"),
        memory=sizes.get("memory"),
    )


def known_switches(variables: Iterable[str]) -> tuple[str, ...]:
    """Return, in order, the variables whose values a trace keeps. Any other may be a secret."""
    return tuple(sorted(one for one in map(mask_variable, variables) if "=" in one))
