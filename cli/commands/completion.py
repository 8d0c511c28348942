"""`rocproxy completion`: print the script that teaches a shell rocproxy's commands."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from ..command import Command

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}

EXAMPLES = """\b
Examples:
  eval "$(rocproxy completion bash)"    # in ~/.bashrc
  eval "$(rocproxy completion zsh)"     # in ~/.zshrc, after compinit
  rocproxy completion fish | source     # in ~/.config/fish/config.fish
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("shell", type=click.Choice([*_SHELLS]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab work in bash, zsh or fish."""
    root = context.find_root().command
    click.echo(_SHELLS[shell](root, {}, "rocproxy", "_ROCPROXY_COMPLETE").source())
