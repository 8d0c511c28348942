"""The options that choose what is recorded."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from rocproxy.capture.features import Features, checked_user_code
from rocproxy.capture.plugins import checked

from .options import complete_file

user_code_option = click.option(
    "--user-code",
    multiple=True,
    metavar="PATH",
    shell_complete=complete_file,
    callback=lambda _context, _option, paths: checked_user_code(paths),
    help="With --stacks, take call sites from this file or folder. Repeat it for more.",
)


def feature_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each field of Features. The command gets `features`."""

    @click.option("--calls/--no-calls", default=True, help="Record HIP's calls and streams.")
    @click.option("--timing", is_flag=True, help="Record when the GPU ran each packet and copy.")
    @click.option("--stacks", is_flag=True, help="Record the call site of each packet and copy.")
    @user_code_option
    @click.option("--shmem/--no-shmem", default=True, help="Record rocSHMEM's commands and calls.")
    @click.option(
        "--shmem-api",
        is_flag=True,
        help="Patch rocSHMEM's functions, to record host calls by name.",
    )
    @click.option(
        "--plugin",
        "plugins",
        multiple=True,
        metavar="LIB",
        shell_complete=complete_file,
        callback=lambda _context, _option, paths: checked(paths),
        help="A library that may change or inject packets. Repeat it for more.",
    )
    @click.option("--delay", type=float, metavar="SECONDS", help="Start recording this late.")
    @click.option("--duration", type=float, metavar="SECONDS", help="Record for this long only.")
    @click.option("--keep-last", type=int, metavar="N", help="Keep each process's last N packets.")
    @wraps(command)
    def with_features(**options: Any) -> None:
        chosen = {field.name: options.pop(field.name) for field in fields(Features)}
        command(features=Features(**chosen), **options)

    return with_features
