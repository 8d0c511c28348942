"""The program whose kernels the tests of counters, faults and spins run."""

from support.programs import PROGRAMS, build


def counted_kernels():
    """Return the program, which has source lines and pushes ranges."""
    return build("counted_kernels", "-g")


def line_of(comment):
    """Return "counted_kernels.hip:N" for the line that ends with this comment."""
    lines = (PROGRAMS / "counted_kernels.hip").read_text().splitlines()
    [number] = (at for at, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"counted_kernels.hip:{number}"
