"""Numbers a report's texts, so that a long name is stored once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rocproxy.analysis.statistics import Integers
from rocproxy.distinct import distinct_names
from rocproxy.text import printable, shorten_site
from rocproxy.trace.tables.packets import KINDS

PLAIN = tuple(kind for kind in KINDS if kind != "dispatch")
"""The first names: the kinds of packet that run no kernel. They get no colour."""

_WIDTH = 60


class Names:
    """Each text in full and, if it is long, shortened. The order decides the colours."""

    def __init__(self) -> None:
        self._numbers = {text: number for number, text in enumerate(PLAIN)}
        self._kernels: dict[str, int] = {}

    def number(self, text: str, kernel: bool = False) -> int:
        """Return the number of a text. A `kernel` is shortened against the other kernels."""
        number = self._numbers.setdefault(text, len(self._numbers))
        if kernel:
            self._kernels[text] = number
        return number

    def numbers(self, codes: Integers, texts: Sequence[str], kernel: bool = False) -> Integers:
        """Return the number of `texts[code]` for each code. Unused texts are not stored."""
        used = np.flatnonzero(np.bincount(codes))
        numbers = np.zeros(len(texts), np.int64)
        numbers[used] = [self.number(texts[code], kernel) for code in used.tolist()]
        return numbers[codes]

    def content(self) -> dict[str, Any]:
        """Return what the page needs."""
        full = [*map(printable, self._numbers)]
        # Any text but a call site just loses its middle.
        shown = [text if len(text) <= _WIDTH else shorten_site(text, _WIDTH) for text in full]
        for name, text in distinct_names(self._kernels, _WIDTH).items():
            shown[self._kernels[name]] = text
        short = {number: text for number, text in enumerate(shown) if text != full[number]}
        return {"full": full, "short": short, "plain": len(PLAIN)}
