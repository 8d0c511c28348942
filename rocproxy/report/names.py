"""Numbers a report's texts, so that a long name is stored once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rocproxy.analysis.statistics import Integers
from rocproxy.text import clip, printable, shorten_kernel
from rocproxy.trace.tables.packets import KINDS

PLAIN = tuple(kind for kind in KINDS if kind != "dispatch")
"""The first names: the kinds of packet that run no kernel. They get no colour."""

_WIDTH = 60


class Names:
    """Each text in full and, if it is long, shortened. The order decides the colours."""

    def __init__(self) -> None:
        self._numbers = {text: number for number, text in enumerate(PLAIN)}
        self._short: dict[int, str] = {}

    def number(self, text: str, kernel: bool = False) -> int:
        """Return the number of a text. A `kernel` is shortened as C++."""
        if text not in self._numbers:
            number = self._numbers[text] = len(self._numbers)
            if len(shown := printable(text)) > _WIDTH:
                self._short[number] = (shorten_kernel if kernel else clip)(shown, _WIDTH)
        return self._numbers[text]

    def numbers(self, codes: Integers, texts: Sequence[str], kernel: bool = False) -> Integers:
        """Return the number of `texts[code]` for each code. Unused texts are not stored."""
        used = np.flatnonzero(np.bincount(codes))
        numbers = np.zeros(len(texts), np.int64)
        numbers[used] = [self.number(texts[code], kernel) for code in used.tolist()]
        return numbers[codes]

    def content(self) -> dict[str, Any]:
        """Return what the page needs."""
        return {"full": [*map(printable, self._numbers)], "short": self._short, "plain": len(PLAIN)}
