"""The filters by HIP call, which `packets` and `calls` share."""

from collections.abc import Callable

import click


def call_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Add --api, --stream and --call. The command gets `apis`, `streams` and `calls`."""
    numbers = (
        ("call", "A HIP call's number in its process."),
        ("stream", "A stream's number; 0 is the null stream."),
    )
    for name, text in numbers:
        add = click.option(f"--{name}", f"{name}s", type=int, multiple=True, metavar="N", help=text)
        command = add(command)
    text = "Text that the HIP function's name contains."
    return click.option("--api", "apis", multiple=True, help=text)(command)
