"""The JSON of PyTorch's profiler, whose library is called Kineto. It is imported and exported."""

from rocproxy.formats.format import Exporter, Format, Importer

FORMAT = Format(
    exporters=(
        Exporter(
            name="pytorch",
            output="a folder with the JSON of PyTorch's profiler for each process",
            module=f"{__name__}.writer",
        ),
    ),
    importers=(
        Importer(
            name="pytorch", source="the JSON of PyTorch's profiler", module=f"{__name__}.reader"
        ),
    ),
)
