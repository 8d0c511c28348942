"""rocBLAS's test program takes a minute to read its list of cases, so it gets a shorter list."""

import mmap
from dataclasses import dataclass
from pathlib import Path

from suites.programs import GoogleTest
from suites.sampling import Sample

# The list is an example record between two marks, and then one record for each case. A record
# starts with three strings: the function, a name and the category.
FIRST_MARK, SECOND_MARK = b"rocBLAS\0", b"ROCblas\0"
STRING_BYTES = 64


@dataclass
class RocblasTest(GoogleTest):
    quick_cases: int = 0

    def group(self, case: str) -> str:
        return case.partition(".")[0]

    def total(self, listed: list[str]) -> int:
        return self.quick_cases


def write_sample(source: Path, target: Path, sample: Sample) -> int:
    """Copy a sample of the cases in the category "quick", and return how many that has in all."""
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        size = data.find(SECOND_MARK) - len(FIRST_MARK)
        first = len(FIRST_MARK) + size + len(SECOND_MARK)
        if data[: len(FIRST_MARK)] != FIRST_MARK or size <= 0 or (len(data) - first) % size:
            raise SystemExit(f"{source} does not have the layout of rocBLAS 7.2's test data.")

        def string(record: int, number: int) -> str:
            start = record + number * STRING_BYTES
            return data[start : start + STRING_BYTES].partition(b"\0")[0].decode()

        records = range(first, len(data), size)
        functions = {str(at): string(at, 0) for at in records if string(at, 2) == "quick"}
        chosen = sorted(map(int, sample.choose(functions)))
        target.write_bytes(data[:first] + b"".join(data[at : at + size] for at in chosen))
    return len(functions)
