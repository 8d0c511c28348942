"""JUnit and Markdown reports say what the verdict says, and names in them stay text."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from rocproxy.gate.output.junit import junit
from rocproxy.gate.output.markdown import markdown
from rocproxy.gate.verdict import Change, Place, Verdict

PLACES = (Place("fill", "hipLaunchKernel", "app.hip:12"), Place("scale"))
HOLDS = Verdict("holds", Path("app.toml"), stack="ROCm 6.3", gated=7)
CHANGED = replace(
    HOLDS,
    status="changed",
    changes=(
        Change("kernels.scale", "launches of scale", 1000, 1001, rank=2, places=PLACES),
        Change("copies.count", "copies", 4, 2, detail="below the range"),
    ),
    accept="rocproxy baseline app.toml -- ./app",
)
UNJUDGED = replace(HOLDS, status="cannot_judge", reasons=("The program failed.",))
NAMES = [
    *[
        (name, name)
        for name in (
            "gemm<float, 4>(a&, b**) ]]> &amp; \"'",
            "<b>bold</b> <!-- [link](x) ![image](y) *a* _b_ ~~c~~",
            r"operator|| a\|b \\| c" + "\\",
            "`a`` ``` ````",
            " größe 核 ",
        )
    ],
    ("a\n```\n# b\r\0\x1b[31m\u202e\uffff\udcff", r"a\n```\n# b\r\x00\x1b[31m\u202e\uffff\udcff"),
]


def everywhere(name):
    change = Change(name, name, 1, 2, places=(Place(name),), detail=name)
    texts = {"stack": name, "range": name, "accept": name, "notes": (name,), "reasons": (name,)}
    return replace(CHANGED, file=Path(name), changes=(change,), **texts)


def rendered(verdict):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown(verdict))
    return ElementTree.fromstring(f"<page>{html}</page>".encode())


def texts(page, path):
    return ["".join(element.itertext()) for element in page.iterfind(path)]


@pytest.mark.parametrize(
    ("verdict", "tag", "failures", "errors"),
    [
        (HOLDS, "system-out", "0", "0"),
        (CHANGED, "failure", "1", "0"),
        (UNJUDGED, "error", "0", "1"),
    ],
)
def test_junit_has_one_test_with_the_verdict(verdict, tag, failures, errors):
    (suite,) = ElementTree.fromstring(junit(verdict).encode())
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["1", failures, errors]
    ((outcome,),) = suite
    assert (suite[0].get("name"), outcome.tag, outcome.text) == ("app.toml", tag, verdict.text())


@pytest.mark.parametrize(("name", "shown"), NAMES, ids=range(len(NAMES)))
def test_names_stay_text_in_junit(name, shown):
    verdict = everywhere(name)
    ((case,),) = ElementTree.fromstring(junit(verdict).encode())
    (failure,) = case
    assert (case.get("name"), failure.text, len(failure)) == (shown, verdict.text(), 0)
    assert failure.get("message").count(shown) == 3


def test_markdown_has_a_row_for_each_change_and_the_command_that_accepts_them():
    page = rendered(CHANGED)
    assert texts(page, "h3") == ["Changed: app.toml"]
    where = "by hipLaunchKernel at app.hip:12 and after scale"
    assert [texts(row, "td") for row in page.iterfind("table/tbody/tr")] == [
        ["+1", "launches of scale on rank 2", "1,000", "1,001", where],
        ["-2", "copies (below the range)", "4", "2", ""],
    ]
    assert texts(page, "pre")[-1] == "rocproxy baseline app.toml -- ./app\n"


def test_markdown_tells_a_pass_from_no_judgement():
    assert texts(rendered(HOLDS), "*") == [
        "Holds: app.toml",
        f"{HOLDS.headline}\nPlatform: ROCm 6.3\n",
    ]
    assert texts(rendered(UNJUDGED), "*") == [
        "Cannot judge: app.toml",
        f"{UNJUDGED.headline}\nThe program failed.\nPlatform: ROCm 6.3\n",
    ]


@pytest.mark.parametrize(("name", "shown"), NAMES, ids=range(len(NAMES)))
def test_names_stay_text_in_markdown(name, shown):
    page = rendered(everywhere(name))
    assert [node.tag for node in page.iter()] == [
        node.tag for node in rendered(everywhere("plain")).iter()
    ]
    assert texts(page, "h3/code") == [shown]
    assert texts(page, ".//td") == ["+1", f"{shown} ({shown})", "1", "2", f"after {shown}"]
    summary, command = texts(page, "pre")
    assert summary.splitlines()[1:] == [shown, f"Platform: {shown}", f"Note: {shown}"]
    assert command == f"{shown}\n"


def test_markdown_counts_the_changes_that_it_leaves_out():
    page = rendered(replace(CHANGED, changes=CHANGED.changes * 600))
    assert len(page.findall("table/tbody/tr")) == 100
    assert texts(page, "p")[0] == "And 1,100 more; --json lists them all."
