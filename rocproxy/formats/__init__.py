"""Other tools' formats, with a folder for each. export/ and import_/ hold what they share.

To add a format, give it a folder whose `__init__.py` defines a `FORMAT`, and name the folder below.
That file must import nothing slow, because every `--help` loads it.
"""

from importlib import import_module

from rocproxy.formats.format import Format

# The first importer that recognises a file gets it. A log can quote anything, so it comes early.
_FOLDERS = (
    "perfetto",
    "csv",
    "kineto",
    "hip_log",
    "rocprofv3",
    "rocpd",
    "rpd",
    "rocprof_v1",
)

FORMATS: list[Format] = [import_module(f"{__name__}.{folder}").FORMAT for folder in _FOLDERS]
"""Every format. There is no other list of them."""

EXPORTERS = {exporter.name: exporter for one in FORMATS for exporter in one.exporters}
IMPORTERS = [importer for one in FORMATS for importer in one.importers]
