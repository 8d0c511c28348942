"""The rocpd database, which rocprofv3 writes by default from ROCm 7.0."""

from rocproxy.formats.format import Format, Importer

FORMAT = Format(
    importers=(Importer(name="rocpd", source="a rocpd database", module=f"{__name__}.reader"),)
)
