"""The CSV and the database of the first rocprof."""

from rocproxy.formats.format import Format, Importer

FORMAT = Format(
    importers=(
        Importer(
            name="rocprof_v1",
            source="the CSV or database of rocprof v1",
            module=f"{__name__}.reader",
        ),
    )
)
