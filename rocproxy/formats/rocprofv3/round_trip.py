"""Imports rocproxy's own export, whose report says what rocprofv3's columns cannot."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rocproxy.formats.export.output import REPORT
from rocproxy.formats.import_.reading import ImportedProcess, Reading


def restore(processes: Sequence[ImportedProcess], reading: Reading) -> None:
    """Keep an exported trace simulated, untimed or incomplete, and its names as they were."""
    reports = {folder: _report(folder) for folder in {one.file.parent for one in processes}}
    for process in processes:
        reading.simulated |= process.file.name.startswith("simulated_")
        files, timed, _ = reports[process.file.parent]
        if process.file.name in files:
            _restore_rows(process)
            if not timed:
                reading.lacks.add("gpu_times")
    for folder, (files, _, problems) in reports.items():
        if any(folder / name in reading.files for name in files):
            for message in problems:
                reading.flaw("incomplete_export", 1, message)


def labels(path: Path, written: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return the labels in a marker file as the program gave them."""
    files, _, _ = _report(path.parent)
    return _without_apostrophe(written) if path.name in files else written


def _report(folder: Path) -> tuple[set[str], bool, list[str]]:
    """Return the files of an export, whether it has GPU times, and why it is incomplete."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
        notes = [note.partition(": ") for note in report["notes"]]
        problems = [text for label, _, text in notes if label == "Incomplete"]
        return set(report["files"]), bool(report["timed"]), problems
    except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
        return set(), True, []


def _restore_rows(process: ImportedProcess) -> None:
    for rows in (process.packets, process.copies):
        if "end" in rows:
            # Work with no GPU time was exported to start and end at its submission.
            untimed = (rows["start"] == rows["end"]).fillna(False)
            rows["time"] = rows["start"].where(untimed)
            rows.loc[untimed, ["start", "end"]] = None
        if "stream" in rows and not len(process.calls) and not rows["stream"].any():
            del rows["stream"]  # An unknown stream was exported as 0.
    for rows in (process.packets, process.kernels):
        rows["kernel"] = _without_apostrophe(rows["kernel"])


def _without_apostrophe(texts: "pd.Series[Any]") -> "pd.Series[Any]":
    return texts.map(lambda text: text.removeprefix("'")).astype("category")
