"""Perfetto's timeline, which can be exported."""

from rocproxy.formats.format import Exporter, Format

FORMAT = Format(
    exporters=(
        Exporter(
            name="perfetto",
            output="a file for https://ui.perfetto.dev",
            module=f"{__name__}.writer",
            writes_file=lambda _: True,
        ),
    )
)
