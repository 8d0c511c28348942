"""Kernels whose symbols change from build to build, or from run to run."""

import random

import pytest

from rocproxy.trace.generated_names import pair_generated, renaming


def region(line, file="1a2b", function="main"):
    return f"__omp_offloading_fe01_{file}_{function}_l{line}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (region(5), region(9, "77c0")),
        (region(5, function="_ZZ4mainENK3$_0clEv"), region(5, function="_ZZ4mainENK3$_1clEv")),
        ("main_$ck_L25_1", "main_$ck_L31_1"),
        ("_ZL1kv.intern.9f86d081884c7d65", "_ZL1kv.intern.2c26b46b68ffc68f"),
        ("_ZL1kv.static.9f86d081", "_ZL1kv.static.2c26b46b"),
        ("_ZL1kv.__uniq.1234.llvm.56", "_ZL1kv.__uniq.987.llvm.1"),
        ("k() (.intern.9f86d081)", "k() [clone .intern.2c26b46b]"),
        ("_ZN27_GLOBAL__N__78236708_4_u_cu1kEPf", "_ZN27_GLOBAL__N__1badcafe_4_u_cu1kEPf"),
        ("_Z1kIZ4mainE3$_9EvT_", "_Z1kIZ4mainE4$_10EvT_"),
        ("_Z1kIZ4mainEUlvE_EvT_", "_Z1kIZ4mainEUlvE2_EvT_"),
        ("void k<main::{lambda(int)#1}>()", "void k<main::{lambda(int)#2}>()"),
        ("triton_poi_fused_add_mul_7", "triton_poi_fused_add_mul_12"),
        ("triton_red_fused_sum_0_0d1d2de", "triton_red_fused_sum_1_0d1d2de"),
        ("loop_add_fusion", "loop_add_fusion_3"),
        ("gemm_fusion_dot_265", "gemm_fusion_dot_12"),
        ("E_4_32", "E_4_32n1"),
        ("r_16_4n2", "r_16_4n11"),
        ("_ZN8__main__3addB2v1B3abcEi", "_ZN8__main__3addB3v12B3abcEi"),
        ("_Z15julia_vadd_1234i", "_Z14julia_vadd_987i"),
        ("_Z3_3515CuKernelContext", "_Z3_4115CuKernelContext"),
        ("scale_8d4b99fa", "scale_03c7e1b2"),
        ("_Z14scale_8d4b99faPf", "_Z14scale_71930457Pf"),
        ("scale_pid4711", "scale_pid815"),
    ],
)
def test_a_generated_name_is_paired(old, new):
    assert pair_generated({old: (1,), "k": (1,)}, {new: (2,), "k": (1,)}) == {new: old}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_Z1fIfEvv", "_Z1fIdEvv"),
        ("_Z1fIfEvv.intern.9f86d081", "_Z1fIdEvv.intern.2c26b46b"),
        ("_Z1fILi128EEvv", "_Z1fILi256EEvv"),
        ("_Z1kIZ4mainEUlfE_EvT_", "_Z1kIZ4mainEUldE0_EvT_"),
        ("k_128", "k_256"),
        ("k_16777216", "k_10000000"),
        ("my_fusion_128", "my_fusion_256"),
        ("gemm_f16f16f32", "gemm_bf16bf16f32"),
        ("E_4_32", "E_8_32"),
        ("E_4_32n1", "E_4_3n1"),
        ("add_kernel_0d1d2d3de", "add_kernel_0d1d2d3c"),
        ("triton_poi_fused_add_0", "triton_poi_fused_mul_0"),
        ("Cijk_Alik_MT16x16x128_WG16_4_1", "Cijk_Alik_MT16x16x128_WG16_4_2"),
        ("at::native::k<f()::{lambda()#4}>()", "at::native::k<f()::{lambda()#7}>()"),
        (region(5), region(5, function="solve")),
    ],
)
def test_specialisations_stay_apart(old, new):
    assert pair_generated({old: (1,)}, {new: (1,)}) == {}


def test_regions_pair_in_order_even_on_each_others_lines():
    old, new = ({region(line): (1,) for line in lines} for lines in ([9, 20], [20, 100]))
    assert pair_generated(old, new) == {region(20): region(9), region(100): region(20)}


def test_functions_of_one_name_in_two_files_stay_apart():
    old = {region(10, "a"): (1,), region(20, "b"): (2,)}
    edited = {region(30, "a"): (1,), region(20, "b"): (2,)}
    assert pair_generated(old, edited) == {region(30, "a"): region(10, "a")}
    elsewhere = {region(30, "d"): (1,), region(20, "c"): (2,)}
    assert pair_generated(old, elsewhere) == {
        region(30, "d"): region(10, "a"),
        region(20, "c"): region(20, "b"),
    }


def test_a_kernel_added_earlier_takes_a_name_and_stays_apart():
    first, second, third = (f"_Z1kIZ4mainE3$_{number}EvT_" for number in range(3))
    old, new = {first: (5,), second: (7,)}, {first: (1,), second: (5,), third: (7,)}
    pairs = pair_generated(old, new)
    assert pairs == {second: first, third: second}
    assert renaming(pairs, new) == pairs | {first: f"{first} (new)"}
    assert pair_generated(old, dict.fromkeys(new, (1,))) == {}


def test_hashes_pair_by_equality_and_then_by_use():
    old = {"k_aaaaaaa1": (1,), "k_aaaaaaa2": (2,), "k_aaaaaaa3": (3,)}
    new = {"k_aaaaaaa1": (3,), "k_bbbbbbb1": (3,), "k_bbbbbbb2": (2,), "k_bbbbbbb3": (1,)}
    assert pair_generated(old, new) == {"k_bbbbbbb1": "k_aaaaaaa3", "k_bbbbbbb2": "k_aaaaaaa2"}


@pytest.mark.parametrize("most", [4, 200])
def test_a_renaming_never_merges_two_kernels(most):
    rng = random.Random(most)
    for _ in range(400 // most):
        old, new = (
            {
                region(rng.randrange(most), rng.choice("ab")): (rng.randrange(3),)
                for _ in range(rng.randrange(2 * most))
            }
            for _ in range(2)
        )
        pairs = pair_generated(old, new)
        assert pairs.keys() <= new.keys()
        assert {*pairs.values()} <= old.keys()
        renamed = renaming(pairs, new)
        assert len({renamed.get(symbol, symbol) for symbol in new}) == len(new)
