"""The Python interpreters whose frames the tests read. scripts/setup installs them."""

import os
import sys
from pathlib import Path

from support.runtimes import CACHE

PYTHONS = {
    "own": Path(sys.executable),
    **{name: CACHE / f"python-{name}/bin/python" for name in ("3.10", "3.12", "3.13", "3.14t")},
    "newest": CACHE / "newest-tools/bin/python",
}


def installed_pythons():
    """Return those that are here, by name. In CI that must be all, so a missing one then fails."""
    is_ci = os.environ.get("CI") == "true"
    return {name: path for name, path in PYTHONS.items() if is_ci or path.exists()}
