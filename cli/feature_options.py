"""The options that choose what is recorded."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from rocproxy.capture.features import Features


def feature_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each field of Features. The command gets `features`."""

    @click.option("--timing", is_flag=True, help="Record when the GPU ran each packet and copy.")
    @click.option("--stacks", is_flag=True, help="Record the call site of each packet and copy.")
    @wraps(command)
    def with_features(**options: Any) -> None:
        chosen = {field.name: options.pop(field.name) for field in fields(Features)}
        command(features=Features(**chosen), **options)

    return with_features
