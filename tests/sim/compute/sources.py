"""Compiles the emulator's sources for the tests that call them without a runtime."""

from support.launch import run_process
from support.programs import ROOT

SIM = ROOT / "hooks" / "sim"
EMULATOR = SIM / "compute"


def compile_together(sources, target, *flags):
    """Compile sources as one unit, as the emulator's own build does, and return `target`."""
    unit = "".join(f'#include "{source}"\n' for source in sorted(sources))
    command = ["g++", "-std=c++20", f"-I{SIM}", *flags, "-xc++", "-", "-o", target]
    run_process(command, input=unit, timeout=600)
    return target
