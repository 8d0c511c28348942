"""The gate's rules and its file, on traces with chosen contents."""

import re
import tomllib

import pytest
from capture.spools import Recording, dispatch, packets
from support.gate_traces import BARRIER, EAGER

from rocproxy import gate
from rocproxy.errors import BaselineError, CannotJudgeError

ODD = 'a"\\.b\n[x] # \x1b[2J'
KERNELS = {"a": "_Z3addPf", "b": "_Z4blurPf", "c": "_Z4cropPf", "o": ODD}


@pytest.fixture
def sent(tmp_path_factory):
    """sent("ab|", ...) -> a trace with a rank for each text: letters launch, and | is a barrier."""

    def record(*ranks, simulator=EAGER, variables=(), lost=0):
        recording = Recording(tmp_path_factory.mktemp("gate"), simulator=simulator)
        for rank, text in enumerate(ranks):
            process = recording.process(100 + rank, variables=[f"RANK={rank}", *variables])
            for letter, symbol in KERNELS.items():
                process.kernel(ord(letter) << 8, symbol)
            if text:
                process.queue()
                process.submit(
                    packets(*(BARRIER if c == "|" else dispatch(ord(c) << 8) for c in text))
                )
            if lost:
                process.lose(lost, 28)
            process.exit()
        return recording.finish()

    return record


@pytest.fixture
def file(tmp_path, sent):
    path = tmp_path / "app.toml"
    gate.update(path, [sent("acc|")])
    return path


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def rule(file, table, line):
    edit(file, f"[{table}]", f"[{table}]\n{line}")


def changes(verdict):
    return [(change.key, change.expected, change.found) for change in verdict.changes]


def test_added_launch_is_placed_where_it_is_new(file, sent):
    verdict = gate.check(file, sent("acac|"))
    assert (verdict.exit_code, changes(verdict)[0]) == (1, ("kernels._Z3addPf", 1, 2))
    assert verdict.changes[0].places == (gate.Place("crop(float*)"),)
    assert verdict.accept == f"rocproxy baseline {file} --sim -- app 'an argument'"


def test_tolerance_of_a_kernel_covers_the_totals_both_ways(file, sent):
    rule(file, "tolerance", 'kernels.crop = "50%"')
    statuses = [
        gate.check(file, sent(text)).exit_code for text in ("ac|", "accc|", "acccc|", "aaccc|")
    ]
    assert statuses == [0, 0, 1, 1]


def test_ceiling_allows_less_and_no_update_lifts_it(file, sent):
    rule(file, "ceiling", '"kinds.barrier_*" = 2')
    assert [gate.check(file, sent(text)).exit_code for text in ("acc", "acc||")] == [0, 0]
    gate.update(file, [sent("acc|||")])
    verdict = gate.check(file, sent("acc|||"))
    assert (changes(verdict), verdict.accept) == ([("kinds.barrier_and", 2, 3)], None)


def test_ignored_kernel_leaves_the_totals_without_an_update(file, sent):
    edit(file, "ignore = []", 'ignore = ["kernels.crop*", "kernels.typo"]')
    verdict = gate.check(file, sent("accccc|"))
    assert verdict.status == "holds"
    assert verdict.notes == ('The pattern "kernels.typo" matches nothing that was sent.',)
    assert changes(gate.check(file, sent("aa|"))) == [("kernels._Z3addPf", 1, 2)]


def test_seeing_nothing_never_passes(file, sent):
    assert gate.check(file, sent("")).exit_code == 3
    assert gate.check(file, sent("acc|", lost=1)).exit_code == 3
    before = file.read_text()
    with pytest.raises(CannotJudgeError, match="incomplete"):
        gate.update(file, [sent("a", lost=1)])
    assert file.read_text() == before
    edit(file, "ignore = []", 'ignore = ["*"]')
    assert gate.check(file, sent("acc|")).exit_code == 3


def test_each_platform_has_its_own_section(file, sent):
    other = sent("a", variables=["HIP_LAUNCH_BLOCKING=1", "ROCM_PATH=/opt/rocm"])
    assert gate.check(file, other).exit_code == 3
    gate.update(file, [other])
    assert [gate.check(file, trace).exit_code for trace in (other, sent("acc|"))] == [0, 0]
    sections = tomllib.loads(file.read_text())["stack"].values()
    assert [one.get("switches") for one in sections] == [None, ["HIP_LAUNCH_BLOCKING=1"]]


@pytest.mark.parametrize("device", [None, {"arch": "gfx90a", "gpus": 1}])
def test_barriers_that_depend_on_timing_are_gated_only_on_request(file, sent, device):
    gate.update(file, [sent("a|", simulator=device)])
    more = sent("a||", simulator=device)
    verdict = gate.check(file, more)
    assert (verdict.status, verdict.notes[1]) == (
        "holds",
        "Not gated: barrier_and packets: 1 -> 2.",
    )
    edit(file, "format = 2", 'format = 2\nbarriers = "gate"')
    assert changes(gate.check(file, more))[0] == ("kinds.barrier_and", 1, 2)


def test_ranks_are_listed_only_where_they_differ(file, sent):
    gate.update(file, [sent("ab", "a", "a")])
    (section,) = tomllib.loads(file.read_text())["stack"].values()
    assert section["kernels"] == {"_Z3addPf": 1}
    assert {rank: own["kernels"] for rank, own in section["rank"].items()} == {
        "0": {"_Z4blurPf": 1}
    }
    moved = gate.check(file, sent("a", "ab", "a")).changes[:2]
    assert [(change.rank, change.difference) for change in moved] == [(0, -1), (1, 1)]
    assert changes(gate.check(file, sent("ab", "a"))) == [("ranks", 3, 2)]
    gate.update(file, [sent("a", "a", "a")])
    assert ".rank" not in file.read_text()


def test_counts_that_move_are_named_and_become_ranges(file, sent):
    update = gate.update(file, [sent("acc|"), sent("acc|||"), sent("acc|")])
    assert (update.moved[-1].key, update.moved[-1].counts) == ("kinds.barrier_and", (1, 3, 1))
    assert [gate.check(file, sent("acc" + "|" * n)).exit_code for n in (0, 2, 4)] == [1, 0, 1]


def test_update_keeps_edits_and_comments_and_stays_sorted(file, sent):
    edit(file, "_Z3addPf = 1  # add(float*)", "_Z3addPf = [1, 4]  # adaptive")
    edit(file, "_Z4cropPf = 2", "# One for each edge.\n_Z4cropPf = 2")
    edit(file, "# crop(float*)\n\n", "# crop(float*)\n\n# Of the next table.\n")
    rule(file, "tolerance", '"bytes.*" = "5%"  # padding')
    before = file.read_text()
    gate.update(file, [sent("acc|")])
    assert file.read_text() == before
    gate.update(file, [sent("aabccc|")])
    assert file.read_text().startswith(before.partition("[stack")[0])
    assert (
        "_Z3addPf = [1, 4]  # adaptive\n_Z4blurPf = 1  # blur(float*)\n"
        "# One for each edge.\n_Z4cropPf = 3  # crop(float*)\n\n# Of the next table.\n"
    ) in file.read_text()


def test_odd_kernel_name_stays_text(file, sent):
    assert "\x1b" not in gate.check(file, sent("o")).text()
    gate.update(file, [sent("o")])
    (section,) = tomllib.loads(file.read_text())["stack"].values()
    assert section["kernels"] == {ODD: 1}
    assert gate.check(file, sent("o")).status == "holds"


def test_windows_editor_changes_no_verdict(file, sent):
    traces = sent("acc|"), sent("ac|")
    before = [gate.check(file, trace) for trace in traces]
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert [gate.check(file, trace) for trace in traces] == before


def test_mistakes_are_named_with_a_suggestion(file, sent):
    trace, good = sent("acc|"), file.read_text()
    for old, new, message in [
        ("format = 2", "format = 3", "format is 3, .* Upgrade"),
        ("format = 2", "", "format is missing"),
        ("[tolerance]", "[tolerence]", 'tolerence is not a known key. Did you mean "tolerance"'),
        ("ignore = []", 'ignore = "x"', 'ignore is "x". Write a list'),
        ("ignore = []", 'ignore = ["kernel.x"]', 'Did you mean "kernels.x"'),
        ("ignore = []", 'barriers = "gated"', 'barriers is "gated". Did you mean "gate"'),
        ("[ceiling]", "[ceiling]\nbarrier_and = 1", 'Did you mean "kinds.barrier_and"'),
        ("[ceiling]", "[ceiling]\nkinds.dispach = 1", 'Did you mean "kinds.dispatch"'),
        ("[ceiling]", "[ceiling]\nkinds.dispatch = -1", 'ceiling."kinds.dispatch" is -1'),
        (
            "dispatch = 3",
            "dispach = 3",
            'kinds.dispach is not a known key. Did you mean "dispatch"',
        ),
        ("dispatch = 3", "dispatch = true", "kinds.dispatch is true. Write a whole number"),
        ("dispatch = 3", "dispatch = [4, 2]", r"kinds.dispatch is .* Did you mean \[2, 4\]"),
        ("dispatch = 3", "dispatch = { usual = 3, most = 2 }", "kinds.dispatch is impossible"),
        ("dispatch = 3", "dispatch = ", "not valid TOML: .* line"),
        ("gpu =", "gpus =", 'gpus is not a known key. Did you mean "gpu"'),
    ]:
        file.write_text(good)
        edit(file, old, new)
        with pytest.raises(BaselineError, match=message):
            gate.check(file, trace)


def test_a_baseline_that_cannot_be_written_is_a_baseline_error(tmp_path, sent):
    # This name is the longest there is, so the hidden one beside it is too long, even for root.
    with pytest.raises(BaselineError, match=r"Cannot write .*: File name too long"):
        gate.update(tmp_path / ("a" * 255), [sent("a")])


def test_update_takes_tables_however_they_are_written(file, sent):
    edit(file, "_Z3addPf = 1  # add(float*)", "_Z3addPf = [\n  # adaptive\n  1,\n  4,\n]")
    edit(file, "_Z4cropPf = 2  # crop(float*)", "_Z4cropPf.usual = 2\n_Z4cropPf.most = 2")
    kinds = re.search(r"\[.*kinds\]\n.*\n.*\n", file.read_text())[0]
    edit(file, kinds, "")
    edit(file, "gpu =", "kinds = { barrier_and = 1, dispatch = 3 }\ngpu =")
    assert gate.check(file, sent("acc|")).status == "holds"

    gate.update(file, [sent("aaccc|")])

    (section,) = tomllib.loads(file.read_text())["stack"].values()
    assert section["kernels"] == {"_Z3addPf": [1, 4], "_Z4cropPf": 3}
    assert section["kinds"] == {"barrier_and": 1, "dispatch": 5}
    assert "  # adaptive\n" in file.read_text()


FORMAT_1 = """format = 1
[stack.old]
runtime = "{runtime}"
gpu = "gfx90a"
simulator = "eager"
[stack.old.kinds]
dispatch = 3
[stack.old.kernels]
_Z3addPf = [1, 2]
_Z4cropPf = 2
[stack.old.fences]
{fences}
"""


def test_an_upgrade_leaves_other_platforms_in_format_1(file, sent):
    (section,) = tomllib.loads(file.read_text())["stack"].values()
    (fence,) = (name for name in section["fences"] if name.startswith("dispatch"))
    file.write_text(FORMAT_1.format(runtime=section["runtime"], fences=f'"{fence}" = 3'))

    gate.update(file, [sent("a", variables=["HIP_LAUNCH_BLOCKING=1"])])

    assert "format = 2" in file.read_text()
    verdict = gate.check(file, sent("aacc"))
    assert (verdict.status, len(verdict.notes)) == ("holds", 1)
    assert verdict.notes[0].startswith("This baseline is of format 1.")
    assert gate.check(file, sent("acc|")).status == "changed"
