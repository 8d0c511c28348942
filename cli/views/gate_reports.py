"""The files that `check` writes for a CI service: --junit and --markdown."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import click

from rocproxy.errors import RocproxyError
from rocproxy.gate import Verdict

_REPORT = click.Path(path_type=Path, dir_okay=False, readable=False)

junit_option = click.option("--junit", type=_REPORT, help="Also write the result as JUnit XML.")
markdown_option = click.option("--markdown", type=_REPORT, help="Also write it as Markdown.")


def reserve_reports(
    junit: Path | None, markdown: Path | None, inputs: Iterable[str | Path]
) -> Callable[[Verdict], None]:
    """Empty the reports that were asked for, and return a function that writes a verdict to them.

    That way a bad path is found before the program runs, and an interrupted run does not leave an
    older report that says it passed.
    """
    from rocproxy.gate.output.junit import junit as as_junit
    from rocproxy.gate.output.markdown import markdown as as_markdown

    wanted = [(path, form) for path, form in ((junit, as_junit), (markdown, as_markdown)) if path]
    taken = {os.path.realpath(path) for path in inputs}
    for path, _ in wanted:
        if os.path.realpath(path) in taken:
            raise RocproxyError(
                f"Cannot write the report {path}: this command uses that file for something else."
            )
        taken.add(os.path.realpath(path))
    _write({path: "" for path, _ in wanted})
    return lambda verdict: _write({path: form(verdict) for path, form in wanted})


def _write(reports: Mapping[Path, str]) -> None:
    for path, text in reports.items():
        try:
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise RocproxyError(f"Cannot write the report {path}: {error.strerror}.") from error
