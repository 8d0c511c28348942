"""Writes JSON piece by piece, so that a long list is never in memory as a whole."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

import click

from .terminal import plain

_INDENT = "  "
_PIECES_AT_ONCE = 1000
_ENCODER = json.JSONEncoder(default=plain, indent=_INDENT)


def echo_json(content: object) -> None:
    """Print what `json.dumps` gives with an indent of 2. An iterator is written as a list.

    Iterators may stand in dictionaries, whose keys must be text, and in other iterators.
    """
    pieces = _pieces(content, "\n")
    while text := "".join(islice(pieces, _PIECES_AT_ONCE)):
        click.echo(text, nl=False)
    click.echo()


def _pieces(value: object, newline: str) -> Iterator[str]:
    """Yield the text of a value. `newline` ends with the indent of the line on which it starts."""
    if isinstance(value, dict):
        members = ((f"{json.dumps(key)}: ", member) for key, member in value.items())
        yield from _enclosed("{", members, "}", newline)
    elif isinstance(value, Iterator):
        yield from _enclosed("[", (("", item) for item in value), "]", newline)
    else:
        yield _ENCODER.encode(value).replace("\n", newline)


def _enclosed(
    opening: str, members: Iterable[tuple[str, object]], closing: str, newline: str
) -> Iterator[str]:
    inner, is_empty = newline + _INDENT, True
    for label, member in members:
        yield f"{opening if is_empty else ','}{inner}{label}"
        yield from _pieces(member, inner)
        is_empty = False
    yield (opening if is_empty else newline) + closing
