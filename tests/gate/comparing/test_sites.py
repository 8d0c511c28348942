"""A site is recognised after an edit has moved its line."""

from types import SimpleNamespace

import pytest

from rocproxy.gate.baseline import Expected, Section
from rocproxy.gate.comparing.sites import Blame, aligned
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


def test_the_sites_of_a_renamed_function_are_not_new():
    old = table("launch@40 sync@45")
    renamed = {site.replace("step", "train"): amounts for site, amounts in old.items()}
    added = {"app.py:9 in log": {"sync": Amount(1, 1)}}

    assert aligned(old, renamed | added) == dict(zip(renamed, old, strict=True))


def test_two_removed_kernels_are_told_apart_by_their_sizes():
    sizes = {"a": 256, "b": 512}
    section = Section("ci", None)
    for name, size in sizes.items():
        section.shared |= {f"kernels.{name}": Expected(1, 1, 1, 1)}
        section.shared |= {f"items.{name}": Expected.within(size, size)}
        section.sites[f"app.py:1 in {name}"] = {"launches": Amount(1), "size": Amount(size)}
    places = SimpleNamespace(of=lambda *_: [], by_site=lambda: table("sync@9"))
    blame = Blame(section, SimpleNamespace(places=places, ranks={}))

    for name in sizes:
        (place,) = blame.places(f"kernels.{name}", None, sign=-1, in_first=True, is_new=False)
        assert place.site == f"app.py:1 in {name}"
