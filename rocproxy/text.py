"""Words for messages, in which users' text stays text."""

import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import groupby, islice

# Patterns stay text until they are needed, because compiling them would delay every start.
_NAME_TOKENS = r"\(anonymous namespace\)|operator(?:\(\)|[<>]+)|->|[<>()]|[^<>()o-]+|."
_DEEPEST_SHOWN = 3
_LOADER = r"(.*/)?ld(-linux[\w-]*)?\.so[.\d]*"
_LOADER_SWITCHES = ("--inhibit-cache", "--list", "--verify")  # Its other options take a value.


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that they cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """Return "1 queue" or "1,024 queues"."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def first_few(names: Iterable[str], total: int, most: int = 8) -> str:
    """Return the first `most` of `total` names as "a, b and 3 more"."""
    text = ", ".join(islice(names, most))
    return f"{text} and {total - most:,} more" if total > most else text


def ending(returncode: int) -> str:
    """Return how a program ended, as "exit status 1" or "signal 11"."""
    return f"exit status {returncode}" if returncode >= 0 else f"signal {-returncode}"


def numbered(noun: str, numbers: Sequence[int], most: int = 8) -> str:
    """Return rising numbers as "PE 3" or "PEs 0-2, 5", with at most `most` runs."""
    return f"{noun}{'s' if len(numbers) > 1 else ''} {listed(numbers, most)}"


def listed(numbers: Sequence[int], most: int = 4) -> str:
    """Return rising numbers as "0-2, 5", with at most `most` runs, or "-" if there are none."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    text = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:most])
    others = sum(map(len, runs[most:]))
    return f"{text} and {others:,} more" if others else text or "-"


def elapsed(nanoseconds: float) -> str:
    """Return a time as "40 ms", "12.5 s" or "3 h 05 min"."""
    seconds = nanoseconds / 1e9
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(int(seconds), 60)
    return (
        f"{minutes} min {seconds:02} s"
        if minutes < 60
        else f"{minutes // 60} h {minutes % 60:02} min"
    )


def duration(nanoseconds: float) -> str:
    """Return "850 ns", "12.3 us" or "1.50 s"."""
    return _with_unit(nanoseconds, 1000, ("ns", "us", "ms", "s"))


def size(count: float) -> str:
    """Return a number of bytes as "96 B" or "1.00 MiB"."""
    return _with_unit(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def _with_unit(value: float, step: int, units: tuple[str, ...]) -> str:
    value, power = float(value), 0
    while round(abs(value)) >= step and power + 1 < len(units):
        value, power = value / step, power + 1
    decimals = (round(abs(value), 2) < 10) + (round(abs(value), 1) < 100) if power else 0
    return f"{value:,.{decimals}f} {units[power]}"


def clip(text: str, width: int) -> str:
    """Cut the middle out of `text`: names that share a start often differ at the end."""
    if len(text) <= width:
        return text
    tail = max(width - 3, 0) // 3
    return f"{text[: max(width - 3 - tail, 1)]}...{text[len(text) - tail :]}"


def shorten_command(command: Sequence[str], width: int) -> str:
    """Fit a command into `width`, and keep the program's name.

    A dynamic loader before the program goes first, then the folders of paths, and then the end.
    """
    words = [*command]
    if len(whole := printable(shlex.join(words))) <= width:
        return whole
    if re.fullmatch(_LOADER, words[0]):
        at = 1
        while at < len(words) and words[at].startswith("--"):
            at += 1 if words[at] in _LOADER_SWITCHES else 2
        words = words[at:] or words
    if len(printable(shlex.join(words))) > width:
        words = [_without_folders(word) for word in words]
    text = printable(shlex.join(words))
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _without_folders(word: str) -> str:
    folders, _, name = word.rpartition("/")
    option, equals, path = folders.rpartition("=")
    is_long_path = name and len(path) > len("...") and " " not in word
    return f"{option}{equals}.../{name}" if is_long_path else word


def shorten_kernel(name: str, width: int) -> str:
    """Fit a kernel's name into `width`, giving up the least telling parts first.

    Those are the return type, the parameters, and then template arguments from the inside out.
    """
    name = printable(name)
    if len(name) <= width:
        return name
    tokens = re.findall(_NAME_TOKENS, name.removeprefix("void "))
    for depth in range(_DEEPEST_SHOWN, 0, -1):
        folded = _fold(tokens, depth)
        if len(folded) <= width:
            return folded
    outline = _fold(tokens, 0)
    if len(outline) + 8 <= width and outline.count("<...>") == 1 and outline.endswith("<...>"):
        return f"{folded[: width - 4]}...>"
    return clip(outline, width)


def shorten_site(site: str, width: int) -> str:
    """Fit a call site into `width`. A C++ function gives way as a kernel's name does."""
    place, word, function = printable(site).partition(" in ")
    function = shorten_kernel(function, max(width - len(place + word), width // 3))
    return clip(place + word + function, width)


def short_kernel(name: str) -> str:
    """Return a kernel's name without its return type, template arguments and parameters."""
    outline = _fold(re.findall(_NAME_TOKENS, name.removeprefix("void ")), 0)
    short = outline.replace("<...>", "").replace("(anonymous namespace)::", "")
    return short.partition(" [clone ")[0].strip() or name


def _fold(tokens: list[str], shown_depth: int) -> str:
    """Join `tokens`, without parameters and without templates nested deeper than `shown_depth`."""
    kept: list[str] = []
    depth = parentheses = 0
    for token in tokens:
        if parentheses or (token == "(" and depth == 0 and kept):
            parentheses += (token == "(") - (token == ")")
            continue
        depth -= token == ">" and depth > 0
        if depth <= shown_depth:
            kept.append("<..." if token == "<" and depth == shown_depth else token)
        depth += token == "<"
    return "".join(kept)
