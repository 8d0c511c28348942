"""A folded edit script holds both of its sides, and shows a repeated change once."""

import random

import numpy as np
import pytest

from rocproxy.analysis.diff.align import Budget
from rocproxy.analysis.diff.script import ADDED, REMOVED, Repeat, edit_script


def script_of(a, b, steps=Budget.steps):
    return edit_script(np.array(a, np.int32), np.array(b, np.int32), Budget(steps), Budget(steps))


def replay(parts, source, built):
    """Apply `parts` to the iterator `source`."""
    for part in parts:
        if isinstance(part, Repeat):
            for _ in range(part.times):
                replay(part.body, source, built)
            continue
        for token in part.tokens.tolist():
            assert part.edit == ADDED or next(source) == token
            if part.edit != REMOVED:
                built.append(token)


def spelled(parts):
    return " ".join(
        f"({spelled(part.body)})x{part.times}"
        if isinstance(part, Repeat)
        else ("-", "+", "")[part.edit] + part.tokens.astype(np.uint8).tobytes().decode()
        for part in parts
    )


def random_pair(rng, depth):
    """Nested loops, with changes inside and outside them."""
    a, b = [], []
    for _ in range(rng.randint(0, 4)):
        if depth and rng.random() < 0.6:
            (step_a, step_b), times = random_pair(rng, depth - 1), rng.randint(1, 12)
            a += step_a * times
            b += step_b * (times + rng.choice([0, 0, 0, 1, -1]))
        else:
            # 256 and 65536 have the bytes of 1, so a search can hit them between two tokens.
            run = rng.choices([0, 1, 2, 3, 256, 65536], k=rng.choice([1, 1, 2, 5, 70]))
            a += run * (rng.random() < 0.8)
            b += run * (rng.random() < 0.8)
    return a, b


@pytest.mark.parametrize("steps", [0, 300, 30_000])
def test_the_script_rebuilds_b_from_a_whatever_the_budget(steps):
    for seed in range(200):
        a, b = random_pair(random.Random(seed), 2)
        script, source, built = script_of(a, b, steps), iter(a), []
        replay(script.parts, source, built)
        assert (built, list(source)) == (b, []), seed
        assert script.added - script.removed == len(b) - len(a), seed


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("s" + "abc" * 200 + "e", "s" + "abXc" * 200 + "e", "s (ab +X c)x200 e"),
        ("abc" * 200, "aXc" * 200, "(a -b +X c)x200"),
        ("abbbbc" * 200, "abbbb" * 200, "(a (b)x4 -c)x200"),
        ("ab" * 200, "ab" * 150 + "X" + "ab" * 50, "(ab)x150 +X (ab)x50"),
        ("ab" * 200, "ab" * 203, "(ab)x200 (+ab)x3"),
        ("sabcde", "s" + "X" * 5000 + "abcde", "s (+X)x5000 abcde"),
        ("a" * 900, "b" * 900, "(-a)x900 (+b)x900"),
    ],
    ids=["added", "replaced", "nested", "once", "more steps", "long block", "nothing shared"],
)
def test_a_change_is_shown_once(a, b, expected):
    script = script_of(list(a.encode()), list(b.encode()))
    assert (spelled(script.parts), script.cut_short) == (expected, False)


def test_a_spent_budget_is_reported():
    a, b = np.random.default_rng(1).integers(0, 20, (2, 2000))
    assert script_of(a, b, 1000).cut_short
