"""What is recorded beyond packets and copies, and the variables that tell the shim so.

This module runs before the traced program starts, so it uses the standard library only.
"""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Features:
    """The optional parts of a recording. `rocproxy.run` describes each field."""

    timing: bool = False
    stacks: bool = False
    plugins: tuple[str, ...] = ()  # as `plugins.checked` gives them

    def variables(self) -> dict[str, str]:
        """Return all of the shim's switches, so that none is inherited from an outer run."""
        return {
            "ROCPROXY_PLUGINS": "\n".join(self.plugins),
            "ROCPROXY_TIMING": str(int(self.timing)),
            "ROCPROXY_STACKS": str(int(self.stacks)),
        }

    def as_json(self) -> dict[str, Any]:
        """Return the fields that are in use, for the launch's record."""
        return {name: value for name, value in asdict(self).items() if value}
