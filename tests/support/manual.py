"""Reads the README and docs/. docs/development.md says how a block of code is marked."""

import re
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from support.programs import ROOT

PAGES = [ROOT / "README.md", ROOT / "traces" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@dataclass(frozen=True)
class Block:
    """A fenced block of code."""

    language: str
    text: str
    line: int
    excuse: str | None
    """Why it cannot run here."""

    @property
    def commands(self):
        """The lines that a shell would get."""
        lines = self.text.splitlines()
        if self.language == "console":
            return [line[2:] for line in lines if line.startswith("$ ")]
        return lines

    @property
    def output(self):
        """The lines that a console block shows its commands to print."""
        lines = self.text.splitlines() if self.language == "console" else []
        return [line for line in lines if not line.startswith("$ ")]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page):
    found = []
    for before, token in zip(tokens(page), tokens(page)[1:], strict=False):
        if token.type == "fence":
            mark = re.fullmatch(r"<!-- not run: (.+) -->\s*", before.content)
            found.append(Block(token.info, token.content, token.map[0] + 1, mark and mark[1]))
    return found


def inline(page, *types):
    return [part for token in tokens(page) for part in token.children or () if part.type in types]


def code_spans(page):
    return [part.content for part in inline(page, "code_inline")]


def links(page):
    parts = inline(page, "link_open", "image")
    return [part.attrs.get("href") or part.attrs["src"] for part in parts]


def anchors(page):
    """Return the names that GitHub gives to a page's headings."""
    found = []
    for before, token in zip(tokens(page), tokens(page)[1:], strict=False):
        if before.type == "heading_open":
            found.append(re.sub(r"[^\w\- ]", "", token.content.lower()).replace(" ", "-"))
    return found
