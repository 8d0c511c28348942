"""A verdict as JUnit XML, which CI services show as a test."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rocproxy.gate.verdict import Verdict
from rocproxy.text import printable

_TAGS = {"holds": "system-out", "changed": "failure", "cannot_judge": "error"}


def junit(verdict: Verdict) -> str:
    """Return a report of one test, which is named after the baseline."""
    totals = {
        "name": "rocproxy",
        "tests": "1",
        "failures": f"{verdict.status == 'changed':d}",
        "errors": f"{verdict.status == 'cannot_judge':d}",
        "skipped": "0",
    }
    suites = Element("testsuites", totals)
    suite = SubElement(suites, "testsuite", totals)
    # XML cannot hold most control characters, even escaped, so they are spelled out.
    case = SubElement(suite, "testcase", classname="rocproxy", name=printable(str(verdict.file)))
    outcome = SubElement(case, _TAGS[verdict.status])
    outcome.text = verdict.text()
    if verdict.status != "holds":
        outcome.set("type", verdict.status)
        outcome.set("message", printable(" ".join((verdict.headline, *verdict.reasons))))
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, encoding="unicode")}\n'
