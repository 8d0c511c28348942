"""A site is recognised after an edit has moved its line."""

import pytest

from rocproxy.gate.comparing.sites import aligned
from rocproxy.gate.counting.places import Amount


def table(text):
    sites = (word.partition("@") for word in text.split())
    return {f"app.py:{line} in step": {what: Amount(1, 1)} for what, _, line in sites}


@pytest.mark.parametrize(
    ("old", "new", "added"),
    [
        ("launch@40 sync@45", "launch@40 sync@41 sync@46", 41),
        ("launch@40 sync@45", "launch@140 sync@141 sync@146", 141),
        ("launch@40 sync@45", "launch@140 sync@145 sync@150", 150),
        ("sync@45", "sync@41 sync@45", 41),
        ("sync@10 launch@11 sync@12", "launch@10 sync@11 launch@12 sync@13", 10),
    ],
)
def test_only_the_added_site_has_no_partner(old, new, added):
    same = aligned(table(old), table(new))

    assert table(new).keys() - same.keys() == {f"app.py:{added} in step"}
    assert [*same.values()][::-1] == [*table(old)]
