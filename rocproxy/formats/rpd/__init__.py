"""The rpd database of rocmProfileData, which rocm-trace-lite writes too."""

from rocproxy.formats.format import Format, Importer

FORMAT = Format(
    importers=(Importer(name="rpd", source="an rpd database", module=f"{__name__}.reader"),)
)
