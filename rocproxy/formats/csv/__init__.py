"""A CSV file for each table, which can be exported."""

from rocproxy.formats.format import Exporter, Format

FORMAT = Format(
    exporters=(
        Exporter(
            name="csv",
            output="a folder with a file for each table, safe to open in a spreadsheet",
            module=f"{__name__}.writer",
        ),
    )
)
