"""The settings of the simulated GPU, and the variables that hand them to its library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from rocproxy.errors import RocproxyError
from rocproxy.targets import COMPUTING_ARCHITECTURE, HOW_TO_BUILD

ARCHITECTURES = (
    *("gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx909", "gfx90a", "gfx90c"),
    *("gfx940", "gfx941", "gfx942", "gfx950"),
    *("gfx1010", "gfx1011", "gfx1012", "gfx1013"),
    *("gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"),
    *("gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    *("gfx1200", "gfx1201"),
)
"""The targets that can be simulated. The program's ROCm must know the one that is chosen."""

MAX_GPUS = 8
MAX_CUS = 320
MIN_MEMORY, MAX_MEMORY = 256 << 20, 512 << 30
MAX_KERNEL_US = 86_400e6  # a day
MAX_NUMBER = 2**63 - 1


@dataclass(frozen=True)
class Simulator:
    """A machine with simulated GPUs, whose kernels compute only if `compute` is set.

    `rocproxy.runner.environment.with_simulator` gives the variables that run a program on it.
    """

    arch: str = "gfx90a"
    """The target of every GPU: one of `ARCHITECTURES`."""
    gpus: int = 1
    """How many GPUs there are."""
    kernel_us: float = 0.0
    """How long each of the program's own kernels takes, in microseconds."""
    log: Path | None = None
    """A folder in which each process logs the packets that its GPUs consumed."""
    harsh: int | None = None
    """A seed, with which the GPUs stall, read ahead and reorder as hardware may."""
    fault_at: int | None = None
    """Which dispatch of the program's own kernels causes a memory fault, counted from 1."""
    eager: bool = False
    """Whether work finishes before the call that submits it returns, so that counts repeat."""
    compute: bool = False
    """Whether kernels run their instructions, and so give real results."""
    cus: int = 8
    """How many compute units each GPU has."""
    memory: int = 16 << 30
    """How many bytes of memory each GPU has. Only pages that are touched use the host's."""

    def __post_init__(self) -> None:
        if self.arch not in ARCHITECTURES:
            raise RocproxyError(
                f"Cannot simulate the architecture {self.arch!r}. "
                f"Choose one of: {', '.join(ARCHITECTURES)}."
            )
        if not isinstance(self.gpus, int) or not 1 <= self.gpus <= MAX_GPUS:
            raise RocproxyError(f"Cannot simulate {self.gpus!r} GPUs. Choose 1 to {MAX_GPUS}.")
        if not isinstance(self.kernel_us, int | float) or not 0 <= self.kernel_us <= MAX_KERNEL_US:
            raise RocproxyError(
                f"A simulated kernel cannot take {self.kernel_us!r} microseconds. "
                f"Choose 0 to {MAX_KERNEL_US:.0f} (a day)."
            )
        _check_number(self.harsh, "The seed of the harsh mode", lowest=0)
        _check_number(self.fault_at, "The number of the dispatch that faults", lowest=1)
        if not isinstance(self.eager, bool):
            raise RocproxyError(f"The eager mode cannot be {self.eager!r}. Choose True or False.")
        if self.eager and self.harsh is not None:
            raise RocproxyError(
                "The simulator cannot be both eager and harsh: one makes runs alike, and the "
                "other makes them differ. Leave out --sim-eager or --sim-harsh."
            )
        self._check_size()
        self._check_compute()

    def _check_size(self) -> None:
        if type(self.cus) is not int or not 1 <= self.cus <= MAX_CUS:
            raise RocproxyError(
                f"A simulated GPU cannot have {self.cus!r} compute units. Choose 1 to {MAX_CUS}."
            )
        if type(self.memory) is not int or not MIN_MEMORY <= self.memory <= MAX_MEMORY:
            raise RocproxyError(
                f"A simulated GPU cannot have {self.memory!r} bytes of memory. Choose 256 MiB to "
                "512 GiB, as in `--sim-memory 64G` or `memory=64 << 30`."
            )

    def _check_compute(self) -> None:
        if not isinstance(self.compute, bool):
            raise RocproxyError(f"`compute` cannot be {self.compute!r}. Choose True or False.")
        if self.compute and self.arch != COMPUTING_ARCHITECTURE:
            raise RocproxyError(
                f"Kernels compute only on a simulated {COMPUTING_ARCHITECTURE}, not on "
                f"{self.arch}. {HOW_TO_BUILD}, and leave out --sim-arch."
            )

    def with_defaults(self, settings: Mapping[str, Any]) -> Self:
        """Return it with these settings, wherever it has the default."""
        unset = [name for name in settings if getattr(self, name) == getattr(Simulator, name)]
        return replace(self, **{name: settings[name] for name in unset})

    def environment(self) -> dict[str, str]:
        """Return the variables that configure the simulator's library.

        All are always present, so that none is inherited from an enclosing run.
        """
        return {
            "ROCPROXY_SIM_ARCH": self.arch,
            "ROCPROXY_SIM_GPUS": f"{self.gpus:d}",
            "ROCPROXY_SIM_CUS": f"{self.cus:d}",
            "ROCPROXY_SIM_MEMORY": f"{self.memory:d}",
            "ROCPROXY_SIM_COMPUTE": "1" if self.compute else "",
            "ROCPROXY_SIM_KERNEL_NS": str(round(self.kernel_us * 1000)),
            "ROCPROXY_SIM_HARSH": "" if self.harsh is None else f"{self.harsh:d}",
            "ROCPROXY_SIM_EAGER": "1" if self.eager else "",
            "ROCPROXY_SIM_FAULT_AT": "" if self.fault_at is None else f"{self.fault_at:d}",
            # Absolute, because the program may change its working folder.
            "ROCPROXY_SIM_LOG": "" if self.log is None else str(Path(self.log).absolute()),
        }


def _check_number(number: int | None, meaning: str, lowest: int) -> None:
    # False would be the seed 0, and so turn on what it was meant to turn off.
    if number is not None and (type(number) is not int or not lowest <= number <= MAX_NUMBER):
        raise RocproxyError(
            f"{meaning} cannot be {number!r}. Choose a whole number from {lowest} to 2**63 - 1."
        )
