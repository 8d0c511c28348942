"""`rocproxy sim`: run a program on the simulated GPU, without tracing it."""

import click

from rocproxy.runner.environment import inherited_environment, with_simulator
from rocproxy.runner.program import become
from rocproxy.runner.simulator import Simulator

from ..command import ProgramCommand
from ..options import program_argument, simulator_options

EXAMPLES = """\b
Examples:
  rocproxy sim -- rocminfo
  rocproxy sim --sim-compute -- ./tests
  rocproxy sim --sim-arch gfx942 --sim-gpus 8 -- ./app
"""


@click.command(cls=ProgramCommand, epilog=EXAMPLES)
@simulator_options
@program_argument()
def sim(simulator: Simulator | None, command: tuple[str, ...]) -> None:
    """Run a program on a simulated GPU, without tracing it.

    The program uses its own, unmodified ROCm runtime. Copies and fills move real bytes, but
    kernels compute only with --sim-compute.
    """
    env = with_simulator(inherited_environment(), simulator or Simulator())
    # No rocproxy stays to see the program fail, so the simulator suggests --sim-compute itself.
    become(command, env | {"ROCPROXY_SIM_ADVISE": "1"})
