"""A trace as one HTML page, or as outputs in a notebook. docs/report.md describes them."""

from rocproxy.report.notebook import summary, timeline
from rocproxy.report.page import write_report

__all__ = ["summary", "timeline", "write_report"]
