"""The baseline file: what it holds, and how it is read and written."""

from rocproxy.gate.baseline.model import FORMAT_VERSION, Baseline, Expected, Section
from rocproxy.gate.baseline.reader import read_baseline

__all__ = ["FORMAT_VERSION", "Baseline", "Expected", "Section", "read_baseline"]
