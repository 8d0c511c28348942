"""Words for messages, in which users' text stays text."""


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that they cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """Return "1 queue" or "1,024 queues"."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
