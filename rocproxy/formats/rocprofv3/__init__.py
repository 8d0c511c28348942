"""The files of rocprofv3. Its CSV and its JSON can be imported and exported."""

from rocproxy.formats.format import Exporter, Format, Importer

FORMAT = Format(
    exporters=(
        Exporter(
            name="rocprofv3-csv",
            output="a folder with rocprofv3's files for each process",
            module=f"{__name__}.csv_writer",
        ),
        Exporter(
            name="rocprofv3-json",
            output="a file if PATH ends in .json, else a folder with one for each process",
            module=f"{__name__}.json_writer",
            writes_file=lambda path: path.suffix == ".json",
        ),
    ),
    importers=(
        Importer(
            name="rocprofv3", source="a kernel trace of rocprofv3", module=f"{__name__}.reader"
        ),
        Importer(
            name="rocprofv3-json", source="rocprofv3's JSON", module=f"{__name__}.json_reader"
        ),
    ),
)
