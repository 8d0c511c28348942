"""Kernel names that are shortened against each other."""

from hypothesis import given, settings
from hypothesis import strategies as st

from rocproxy.distinct import distinct_names


def shown(names, width):
    return [*distinct_names(names, width).values()]


def elementwise(operation, element="float"):
    functor = (
        f"at::native::Binary<{element}, {element}, at::native::detail::{operation}<{element}> >"
    )
    return f"void at::native::elementwise_kernel<4, {functor}, std::array<char*, 3ul> >(int)"


def test_names_that_all_fit_stay_whole():
    assert shown(["void f<1>(int)", "g()"], 14) == ["void f<1>(int)", "g()"]


def test_parameters_go_from_all_names_at_once():
    names = ["void combine<64>(float*)", f"void attend<64>({'float*, ' * 9}int)"]
    assert shown(names, 40) == ["combine<64>", "attend<64>"]


def test_parameters_stay_where_only_they_differ():
    names = [f"scale({'int, ' * 20}{last}*)" for last in ("float", "double")]
    assert shown(names, 24) == ["scale(int, int...float*)", "scale(int...double*)"]


def test_a_difference_deep_inside_templates_stays():
    names = [elementwise("MulFunctor"), elementwise("DivFunctor")]
    assert shown(names, 36) == [
        "elementwise_kernel<...MulFunctor...>",
        "elementwise_kernel<...DivFunctor...>",
    ]
    *_, wider = shown([*names, elementwise("MulFunctor", "double")], 60)
    assert "MulFunctor" in wider
    assert "double" in wider


def test_a_plain_name_keeps_the_part_that_differs():
    names = [f"Cijk_{'AB_' * 30}MT{tile}_{'CD_' * 30}WG16" for tile in ("16x16", "32x64")]
    assert shown(names, 20) == ["Cijk_AB...MT16x16...", "Cijk_AB...MT32x64..."]


def test_an_openmp_region_keeps_its_function_and_line():
    assert shown(["__omp_offloading_fe00_1a2b3c_relax_l12"], 20) == ["__omp..._relax_l12"]


def test_namespaces_stay_where_only_they_differ():
    names = [f"{space}::step<{'int, ' * 20}int>()" for space in ("fluid", "solid")]
    assert [text[:12] for text in shown(names, 30)] == ["fluid::step<", "solid::step<"]


_PIECES = [
    "void ",
    "a",
    "b",
    "::",
    "<",
    ">",
    "(",
    ")",
    ", ",
    "_",
    "...",
    "\n",
    "\\n",
    "\\",
    "'",
    "\udcff",
]


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.lists(st.lists(st.sampled_from(_PIECES)).map("".join)), st.integers(1, 30))
def test_no_two_names_print_alike(names, width):
    texts = distinct_names(names, width)
    assert texts.keys() == set(names)
    assert len(set(texts.values())) == len(texts)
    assert all(text.isprintable() for text in texts.values())
