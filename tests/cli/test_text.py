"""Names and numbers on a terminal line."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rocproxy.cli.options import size

from rocproxy.text import printable, shorten_command, shorten_kernel

NAME = "void ns::reduce<4, ns::Add<ns::Pair<float, float>>>(float const*, void (*)(int), int)"


@pytest.mark.parametrize(
    ("width", "shown"),
    [
        (100, NAME),
        (50, "ns::reduce<4, ns::Add<ns::Pair<float, float>>>"),
        (40, "ns::reduce<4, ns::Add<ns::Pair<...>>>"),
        (30, "ns::reduce<4, ns::Add<...>>"),
        (24, "ns::reduce<4, ns::Ad...>"),
        (16, "ns::reduce<...>"),
    ],
)
def test_a_kernel_name_gives_up_its_least_telling_parts_first(width, shown):
    assert shorten_kernel(NAME, width) == shown


def test_an_anonymous_namespace_is_not_taken_for_parameters():
    assert shorten_kernel("a::(anonymous namespace)::k(int, int)", 30) == (
        "a::(anonymous namespace)::k"
    )


def test_a_long_plain_name_keeps_both_ends():
    assert shorten_kernel("Cijk_" + "x" * 20_000 + "_WG16", 18) == "Cijk_xxxxx..._WG16"


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.text("<>()o-a \x1b\n\udcff", max_size=80), st.integers(8, 60))
def test_any_name_becomes_one_printable_line_that_fits(name, width):
    shown = shorten_kernel(name, width)
    assert shown.isprintable()
    assert len(shown) <= width


def test_control_characters_are_spelled_out():
    assert printable("é\x1b[2J\x9b\n\udcff") == r"é\x1b[2J\x9b\n\udcff"


def test_sizes_are_binary():
    assert [*map(size, ["4096", "1k", "1.5M", "2GiB"])] == [4096, 1024, 3 << 19, 2 << 30]


@pytest.mark.parametrize(
    ("command", "short"),
    [
        ("/bin/app -n 1", "/bin/app -n 1"),
        ("/lib64/ld-linux-x86-64.so.2 --inhibit-cache --library-path /a:/b ./app 1", "./app 1"),
        (f"/{'deep/' * 20}python a/run.py --in=/data/set", ".../python a/run.py --in=.../set"),
        (f"app {'x' * 50}", f"app {'x' * 33}..."),
    ],
)
def test_a_long_command_keeps_the_name_of_its_program(command, short):
    assert shorten_command(command.split(), 40) == short
