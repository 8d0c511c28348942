"""Turns users' text and numbers into what a terminal line can hold."""

from rocproxy.text import clip as clip
from rocproxy.text import plural as plural
from rocproxy.text import printable as printable
from rocproxy.text import shorten_kernel as shorten_kernel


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
