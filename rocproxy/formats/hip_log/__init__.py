"""The log that HIP writes with AMD_LOG_LEVEL, which can be imported."""

from rocproxy.formats.format import Format, Importer

FORMAT = Format(
    importers=(
        Importer(
            name="AMD_LOG_LEVEL",
            source="an AMD_LOG_LEVEL log",
            module=f"{__name__}.reader",
            reads_any_text=True,  # A log may start with any amount of the program's own output.
        ),
    )
)
