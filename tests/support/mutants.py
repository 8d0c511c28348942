"""Breaks a copy of a source on purpose, to show that a check can fail."""


def mutate(text, *edits):
    """Apply (old, new) replacements. Each `old` must occur exactly once, so none goes stale."""
    for old, new in edits:
        assert text.count(old) == 1, f"{old!r} occurs {text.count(old)} times: update the mutant"
        text = text.replace(old, new)
    return text
