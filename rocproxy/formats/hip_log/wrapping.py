"""Undoes what terminals, containers, launchers and CI wrap round the lines of a log."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.formats.hip_log import lines
from rocproxy.formats.import_.reading import lines_of

# A terminal's control sequences: raw, as `cat -v` shows them, or with the escape byte lost.
_CONTROL = (
    r"(?:\x1b|\^\[|\x{241b}|\x{fffd}|#033|\\x1b|\\033)\[[0-9;?]*[A-Za-z]|\[(?:32|0)m( |$)|\x00"
)
_JSON_LINE = re.compile(r'\s*(?:[^\s{"]+ )?(\{.*\}|".*"),?\s*')
_MAY_BE_JSON = r'^\s*(?:[^\s{"]+ )?[{"].*["}],?\s*$'
# Kubernetes marks each piece of a long line with P, and its last with F.
_PARTIAL = re.compile(r" (std(?:out|err)) P (.*)\n\S+ \1 ([PF]) ")
_NARROWEST = 60

_RANK = re.compile(r"[\[@][0-9]+,([0-9]{1,6})\]<std\w+>:|\[(?:rank|default)([0-9]{1,6})\]")
_TIME = r"(?:\[?[0-9]{4}-[0-9-]{5}[T ][0-9:.,+-]+Z?\]? )?"
_LABEL = re.compile(rf"{_TIME} *(?:([0-9]{{1,6}}): |\[([0-9]{{1,6}})\]:? ?)")
# Docker Compose, `kubectl logs --prefix`, Ray, and grep over several files.
_SENDER = re.compile(
    r"([\w.-]+) +\| |\[(pod/\S+)\] |\((\w* ?pid=[0-9]+)[^)]*\) |([\w./-]*[a-z][\w./-]*):[0-9]*:?$"
)


class Tag(NamedTuple):
    """What the text before a line of HIP's says about the process that wrote it."""

    rank: int | None = None
    label: int | None = None
    """A bare number. It is a rank from srun, but a test's from ctest, or a line's."""
    sender: str | None = None


def tag_of(text: str) -> Tag:
    """Read what comes before a line of HIP's."""
    if not text:
        return Tag()
    if found := _RANK.search(text):
        return Tag(rank=int(found[1] or found[2]))
    if found := _LABEL.match(text):
        return Tag(label=int(found[1] or found[2]))
    if found := _SENDER.match(text):
        return Tag(sender=found[found.lastindex or 0])
    return Tag()


def unwrapped(block: str) -> pa.Array:
    """Return a block's lines as the program wrote them, apart from what comes before each."""
    joined = 1 if " P " in block else 0
    while joined:
        block, joined = _PARTIAL.subn(r" \1 \3 \2", block)
    texts = lines_of(block)
    is_json = pc.match_substring_regex(texts, _MAY_BE_JSON)
    if is_json.true_count:
        pairs = zip(texts.to_pylist(), is_json.to_pylist(), strict=True)
        texts = lines_of("".join(_payload(text) if may else f"{text}\n" for text, may in pairs))
        texts = pc.utf8_rtrim(texts, "\r")
    return _rejoined(pc.replace_substring_regex(texts, _CONTROL, ""))


def _payload(line: str) -> str:
    """Return the text in a record of Docker, journald or a log service, or in a notebook's line."""
    text: object = None
    if found := _JSON_LINE.fullmatch(line):
        with suppress(ValueError, RecursionError, TypeError):
            text = record = json.loads(found[1])
            if isinstance(record, dict):
                keys = ("log", "MESSAGE", "message", "msg", "textPayload", "line")
                text = next((record[key] for key in keys if key in record), None)
                if isinstance(text, list):  # journald gives bytes if there are control characters.
                    text = bytes(text).decode(errors="backslashreplace")
                if (
                    isinstance(text, str)
                    and "time" in record
                    and record.keys() >= {"log", "stream"}
                ):
                    return _encodable(text)  # Docker splits long lines, and keeps the line ends.
    return _encodable(text.removesuffix("\n") if isinstance(text, str) else line) + "\n"


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _rejoined(texts: pa.Array) -> pa.Array:
    """Join the lines that a terminal broke at its width, if it plainly did."""
    lengths = pc.utf8_length(texts)
    width = pc.max(lengths).as_py() or 0
    is_full = pc.equal(lengths, width)
    if width < _NARROWEST or len(texts) < 2:
        return texts
    is_own = pc.match_substring_regex(texts, f"{lines.LINE_START}|{lines.RUNTIME_LINE.pattern}")
    is_broken = pc.and_(pc.and_(is_full, is_own)[:-1], pc.invert(is_own)[1:])
    if not is_broken.true_count:
        return texts
    # The longest line of any log may be followed by the program's output, and may recur.
    shapes = pc.replace_substring_regex(texts[:-1].filter(is_broken), "0x[0-9a-f]+|[0-9]+", "")
    rests = texts[1:].filter(is_broken)
    if len(shapes.unique()) < 2 and not pc.match_substring_regex(rests, lines.FIELDS).true_count:
        return texts
    joined: list[str] = []
    goes_on = False
    for text, own in zip(texts.to_pylist(), is_own.to_pylist(), strict=True):
        if goes_on and not own and not lines.FAULT_START.match(text):
            joined[-1] += text
        else:
            joined.append(text)
        goes_on = len(text) == width
    return pa.array(joined, pa.large_string())
