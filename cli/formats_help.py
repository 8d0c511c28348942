"""The list of formats in the help of `export` and `import`."""

from collections.abc import Mapping
from typing import Any

import click

from .command import Command


class CommandWithFormats(Command):
    """Lists each format's name and description above the examples."""

    def __init__(self, *args: Any, formats: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._formats = formats

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Formats"):
            formatter.write_dl([*self._formats.items()])
        super().format_epilog(ctx, formatter)
